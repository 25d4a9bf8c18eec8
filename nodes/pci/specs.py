import re

from core.errors import Invalid
from core.fields import ADVANCED, Choice, Flag, Given, HostList, OptionalNumber, Text
from core.specs import Spec, Values
from nodes.pci.listing import full_address
from nodes.pci.models import BRIDGES, Device


class PciId(Text):
    def to_internal_value(self, data: Given) -> str:
        text = super().to_internal_value(data).lower().removeprefix("0x")
        if not re.fullmatch("[0-9a-f]{4}", text):
            raise Invalid(f"{data} is not four hex digits. Write it as text, such as '10de' or '0302'.")
        return text


class DeviceSpec(Spec):
    nodes = HostList(help_text="A node, or a range of identical nodes.", style={"placeholder": "gpu[1-8]"})
    address = Text(full_address, help_text="As lspci prints it.", style={"placeholder": "3f:00.0"})
    vendor = PciId(help_text="The first of the two ids in [10de:2330].")
    product = PciId(help_text="The second.")
    passthrough = Flag(default=False, help_text="Let Nova give it to servers.")
    iommu_group = OptionalNumber(
        label="IOMMU group",
        help_text="Passthrough is not set up until this is known.",
    )
    device_class = PciId(label="Class", required=False, help_text="0302 is a 3D controller.")
    numa_node = OptionalNumber(
        label="NUMA node",
        max_value=10**4,
        help_text="The one that it is wired to.",
    )
    sriov = Choice(
        Device.Function.choices,
        label="SR-IOV",
        required=False,
        help_text="Leave it empty if it is not known.",
    )
    name = Text(
        max_length=200,
        required=False,
        help_text="For a device that pci.ids doesn't know.",
        style=ADVANCED,
    )
    driver = Text(max_length=64, required=False, help_text="The kernel driver in use.", style=ADVANCED)

    def validate(self, values: Values) -> Values:
        if values["passthrough"] and values.get("device_class", "").startswith(BRIDGES):
            raise Invalid({"passthrough": ["A bridge can't be passed through."]})
        return values
