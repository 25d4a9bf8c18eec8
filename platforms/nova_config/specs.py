from typing import Unpack

from rest_framework import serializers

from core.errors import Invalid
from core.fields import (
    ADVANCED,
    Choice,
    Flag,
    HostList,
    ListOf,
    Matching,
    Name,
    Number,
    OptionalNumber,
    Text,
    TextOptions,
)
from core.specs import Spec, Values
from platforms.git.client.names import valid_path
from platforms.nova_config import options, pci_rules, rules
from platforms.nova_config.fields import DeviceModel, DeviceSpecLine, Line, OptionMap
from tenants.records import Reference

DEFAULT_DEPLOYMENT = "nova"
LABEL_VALUE = r"^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?\Z"


def _matching(pattern: str, rule: str, **more: Unpack[TextOptions]) -> Matching:
    more.setdefault("max_length", 200)
    return Matching(pattern, rule, **more)


def _argument(**more: Unpack[TextOptions]) -> Matching:
    return _matching(
        r"^[\w./][\w./:@+=-]*\Z", "Give a name, path or URL with no spaces.", **more | {"max_length": 300}
    )


def _label_key(**more: Unpack[TextOptions]) -> Matching:
    rule = "Use letters, digits and hyphens. The chart puts the key in a name, so it can't have a prefix."
    return _matching(r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*\Z", rule, **more)


def _refuse_misplaced(values: Values) -> None:
    for section, name, _ in options.each(options.of_spec(values)):
        if section in options.SCHEDULER_SECTIONS:
            message = f"[{section}] affects the whole cloud, and never reaches the scheduler from a node"
            raise Invalid({"options": [f"{message}. Ask for a nova-scheduler."]})
        if (section, name) == ("pci", "alias"):
            raise Invalid({"options": ["Ask for a pci-alias, which reaches both the API and every node."]})


class DeploymentSpec(Spec):
    name = Name(default=DEFAULT_DEPLOYMENT, help_text="Other Nova records use `nova` by default.")
    target = Reference(
        "target",
        ["openstack"],
        label="Cloud",
        required=False,
        help_text="The cloud that this Nova serves.",
    )
    kubernetes = Reference(
        "target",
        ["kubernetes"],
        required=False,
        help_text="The cluster that it runs on. Without it, labelling nodes is a step for you.",
    )
    git = Reference(
        "target",
        ["git"],
        required=False,
        help_text="Where values are committed. Without it, download them.",
    )
    path = Text(
        valid_path,
        max_length=500,
        default="nova-values.yaml",
        help_text="The values file. Its other keys and comments are kept.",
    )
    values_files = ListOf(
        _argument(),
        required=False,
        max_length=20,
        help_text="Your other values files, which go before it in the helm command.",
    )
    release = Name(max_length=53, default="nova", help_text="The name of the Helm release.")
    chart = _argument(default="openstack-helm/nova", help_text="As you give it to helm.")
    namespace = Name(max_length=63, default="openstack", help_text="The namespace of the Helm release.")
    options = OptionMap("Base options for all of Nova, such as DEFAULT.cpu_allocation_ratio.")
    label_key = _label_key(
        max_length=40,
        default="nova-profile",
        help_text="The node label that selects a profile.",
        style=ADVANCED,
    )
    memcache_key_is_set = Flag(
        default=False,
        help_text="Another file sets memcache_secret_key, so an upgrade restarts only what changed.",
        style=ADVANCED,
    )
    adopt = Flag(default=False, help_text="Take over keys that the file has already.", style=ADVANCED)

    admin_only = {"adopt"}

    def validate(self, values: Values) -> Values:
        if not values.keys() & {"target", "kubernetes", "git"}:
            raise Invalid({"target": ["Name the cloud, the Kubernetes cluster or a Git target."]})
        _refuse_misplaced(values)
        return values


def _deployment() -> Reference:
    return Reference("nova-deployment", default=DEFAULT_DEPLOYMENT, help_text="The Nova that it is for.")


class AliasSpec(Spec):
    name = _matching(
        r"^\w[\w.+-]*\Z",
        "Use letters, digits, dots and hyphens.",
        max_length=100,
        help_text="Flavors ask for devices by this name.",
    )
    deployment = _deployment()
    devices = ListOf(
        DeviceModel(style={"placeholder": "10de:2330"}),
        required=False,
        max_length=50,
        help_text="The models that it stands for, as vendor:product.",
    )
    device_type = Choice(
        pci_rules.DEVICE_TYPES,
        required=False,
        help_text="A card that can do SR-IOV is type-PF. Several models make it type-PCI unless you say.",
    )
    numa_policy = Choice(
        pci_rules.NUMA_POLICIES, label="NUMA policy", required=False, help_text="Nova's default is legacy."
    )
    resource_class = Line(required=False, help_text="With pci_in_placement.", style=ADVANCED)
    traits = Line(required=False, help_text="With pci_in_placement.", style=ADVANCED)
    live_migratable = Line(required=False, help_text="yes or no.", style=ADVANCED)
    capability_type = Choice(["pci"], required=False, help_text="Seldom needed.", style=ADVANCED)

    def validate(self, values: Values) -> Values:
        if not values.get("devices") and "resource_class" not in values:
            raise Invalid({"devices": ["Give at least one model, such as 10de:2330."]})
        values["devices"] = list(dict.fromkeys(values.get("devices", ())))
        return {"device_type": "type-PCI"} | values if values["devices"][1:] else values


class OverrideSpec(Spec):
    deployment = _deployment()
    cpu_shared_set = Line(
        rules.cpu_set,
        label="Shared CPUs",
        required=False,
        help_text="For unpinned servers.",
        style={"placeholder": "0-15,^3"},
    )
    cpu_dedicated_set = Line(
        rules.cpu_set,
        label="Dedicated CPUs",
        required=False,
        help_text="For pinned servers.",
    )
    reserved_host_cpus = OptionalNumber(
        label="Reserved CPUs",
        max_value=rules.HIGHEST_CPU,
        help_text="How many the host keeps. Not together with a CPU set.",
    )
    device_specs = ListOf(
        DeviceSpecLine(style={"placeholder": '{"vendor_id": "10de", "product_id": "2330"}'}),
        required=False,
        max_length=200,
        help_text="Devices to pass through, beside those that are marked so on each node.",
    )
    options = OptionMap("Any other option, such as DEFAULT.reserved_host_memory_mb.")
    unset = ListOf(
        _matching(r"^[A-Za-z][\w:-]*\.[A-Za-z]\w*\Z", "Give section.option."),
        required=False,
        max_length=200,
        help_text="Base options that go back to Nova's default here.",
        style=ADVANCED,
    )
    repeats_aliases = Flag(
        default=False, help_text="Copy the base's aliases here, as an imported file did.", style=ADVANCED
    )
    verbatim = Flag(
        default=False,
        help_text="Replace lower overrides and device specs, as the imported file did.",
        style=ADVANCED,
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        return {name: fields[name] for name in ("name", "nodes") if name in fields} | fields

    def validate(self, values: Values) -> Values:
        stated = options.of_spec({"options": values.get("options", {})})
        for field, (section, name) in options.FIELDS.items():
            if field in values and name in stated.get(section, ()):
                raise Invalid({field: [f"{section}.{name} is among the options too. Give it once."]})
        if not values["verbatim"]:
            _refuse_misplaced(values)
        return values


class SiteLabel(Spec):
    key = _label_key(max_length=63, help_text="A label that you keep on nodes yourself.")
    values = ListOf(
        _matching(LABEL_VALUE, "This is not a label value."), min_length=1, help_text="Any of these."
    )
    rank = Number(
        default=0, min_value=0, max_value=10**6, help_text="Higher ranks come later in the list, and win."
    )


class ProfileSpec(OverrideSpec):
    name = Name(help_text="It becomes the value of the nodes' label.")
    nodes = HostList(
        required=False, help_text="A node may have several profiles.", style={"placeholder": "compute[1-40]"}
    )
    site_label = SiteLabel(
        required=False, help_text="Choose nodes by a label of yours instead.", style=ADVANCED
    )

    def validate(self, values: Values) -> Values:
        if "nodes" in values and "site_label" in values:
            raise Invalid(
                {"nodes": ["This profile follows a label of yours. Clear site_label to name nodes."]}
            )
        return super().validate(values)


class HostSpec(OverrideSpec):
    name = _matching(
        LABEL_VALUE,
        "Give a node's name, of up to 63 characters.",
        label="Node",
        help_text="Its settings go on top of its profiles.",
    )


class SchedulerSpec(Spec):
    name = Reference(
        "nova-deployment",
        label="Deployment",
        default=DEFAULT_DEPLOYMENT,
        help_text="The Nova that it is for.",
    )
    isolate_tenants = Flag(
        default=False, help_text="Keep other projects off a pool's hosts, and its tenant's servers on them."
    )
    filters = ListOf(
        Choice(rules.FILTERS),
        required=False,
        help_text="Added to the site's list. Pools need the PciPassthrough and ExtraSpecs filters.",
    )
    site_filters = Line(
        required=False,
        help_text="The site's filters, comma-separated. Needed if the file in Git lists none.",
        style=ADVANCED,
    )
    options = OptionMap("Other options of [filter_scheduler] and [scheduler].")

    def validate(self, values: Values) -> Values:
        for section, name, _ in options.each(options.of_spec(values)):
            if section not in options.SCHEDULER_SECTIONS or name == "enabled_filters":
                raise Invalid(
                    {"options": [f"{section}.{name} doesn't go here. Filters have their own field."]}
                )
        return values
