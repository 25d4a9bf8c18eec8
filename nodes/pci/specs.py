import re
from typing import Any

from rest_framework import serializers

from core.errors import Invalid
from core.specs import ADVANCED, HostList, Spec, Values
from nodes.pci.listing import full_address
from nodes.pci.models import BRIDGES, Device


class PciId(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data).lower().removeprefix("0x")
        if not re.fullmatch("[0-9a-f]{4}", text):
            raise Invalid(f"{data} is not four hex digits. Write it as text, such as '10de' or '0302'.")
        return text


class Address(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        try:
            return full_address(super().to_internal_value(data))
        except ValueError as error:
            raise Invalid(str(error)) from error


class DeviceSpec(Spec):
    nodes = HostList(help_text="One node, or a range of like nodes.", style={"placeholder": "gpu[1-8]"})
    address = Address(help_text="As lspci prints it.", style={"placeholder": "3f:00.0"})
    vendor = PciId(help_text="The first of the two ids in [10de:2330].")
    product = PciId(help_text="The second.")
    passthrough = serializers.BooleanField(default=False, help_text="Let Nova give it to servers.")
    iommu_group = serializers.IntegerField(
        label="IOMMU group",
        min_value=0,
        max_value=10**6,
        required=False,
        help_text="Passthrough waits for it.",
    )
    device_class = PciId(label="Class", required=False, help_text="0302 is a 3D controller.")
    numa_node = serializers.IntegerField(
        label="NUMA node",
        min_value=0,
        max_value=10**4,
        required=False,
        help_text="The one that it is wired to.",
    )
    sriov = serializers.ChoiceField(
        Device.Function.choices,
        label="SR-IOV",
        required=False,
        help_text="Leave it empty if it is not known.",
    )
    name = serializers.CharField(
        max_length=200,
        required=False,
        help_text="For a device that pci.ids doesn't know.",
        style=ADVANCED,
    )
    driver = serializers.CharField(
        max_length=64, required=False, help_text="The kernel driver in use.", style=ADVANCED
    )

    def validate(self, values: Values) -> Values:
        if values["passthrough"] and values.get("device_class", "").startswith(BRIDGES):
            raise Invalid({"passthrough": ["A bridge can't be passed through."]})
        return values
