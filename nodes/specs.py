"""The fields that every platform's targets and pools have. Each platform subclasses them."""

from typing import Unpack

from rest_framework import serializers

from core.errors import Invalid
from core.fields import ADVANCED, Choice, Flag, Given, HostList, Moment, Name, OptionalNumber, TextOptions
from core.specs import Spec, Values
from nodes.models import FOREVER
from nodes.needs import NeedsSpec
from sync.specs import TargetSpec
from sync.types import target_types
from tenants.records import Reference

ONE_OFF = ("include", "exclude")  # they apply to one change, and are not stored on the record


def selector(text: str) -> dict[str, str]:
    terms = [term.partition("=") for term in text.split(",")]
    if not all(
        name.strip() and sign and "=" not in value and not name.endswith("!") for name, sign, value in terms
    ):
        raise Invalid("A selector is name=value, or several of those with commas between.")
    return {name.strip(): value.strip() for name, _, value in terms}


class Offer(HostList):
    def to_internal_value(self, data: Given) -> str:
        if isinstance(data, dict):
            data = ",".join(f"{name}={value}" for name, value in data.items())
        if isinstance(data, str) and "=" in data:
            return ",".join(f"{name}={value}" for name, value in selector(data).items())
        return super().to_internal_value(data)


def _nodes(help_text: str, *, advanced: bool = False) -> HostList:
    return HostList(required=False, allow_blank=True, help_text=help_text, style={"advanced": advanced})


class PlatformSpec(TargetSpec):
    offer = Offer(
        required=False,
        allow_blank=True,
        help_text="Nodes that tenants may ask for: all, a list (worker[1-40]) or a selector (rack=r1).",
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        """Put `offer` last, so that forms show it after the connection fields."""
        fields = super().get_fields()
        fields["offer"] = fields.pop("offer")
        return fields


class PlatformReference(Reference):
    """A target of any type that has nodes. DRF builds its fields anew each time, so it sees every type."""

    def __init__(self, **options: Unpack[TextOptions]) -> None:
        types = [name for name, type in target_types.items() if issubclass(type.spec, PlatformSpec)]
        super().__init__("target", types, **options)


class PoolSpec(Spec):
    tenant = Reference("tenant", required=False, help_text="Without one, the pool is the site's own.")
    name = Name()
    target = PlatformReference(help_text="The system that the nodes serve.")
    count = OptionalNumber(help_text="How many nodes.")
    nodes = _nodes("Or which ones, such as worker[1-4].")
    placement = Choice(
        [("pack", "Packed in one rack"), ("spread", "Spread over racks")],
        required=False,
        help_text="With a count: how to place the nodes in racks.",
        style=ADVANCED,
    )
    needs = NeedsSpec(required=False, help_text="What each node must have.")
    starts = Moment(required=False, help_text="To book ahead. Without it, the pool starts once approved.")
    ends = Moment(required=False, help_text="The nodes then go back, and the data stays.")
    include = _nodes("With a count: nodes that this change must take.", advanced=True)
    exclude = _nodes("With a count: nodes that this change must give back or not pick.", advanced=True)
    adopt = Flag(required=False, help_text="Take over objects that exist already.", style=ADVANCED)

    admin_only = {"adopt"}

    def validate(self, values: Values) -> Values:
        if "count" in values and "nodes" in values:
            raise Invalid({"count": ["Give a count or a list of nodes, not both."]})
        if "nodes" in values and (stray := [name for name in ONE_OFF if values.get(name)]):
            raise Invalid({stray[0]: ["This goes with a count. Change the list of nodes instead."]})
        if "starts" in values and values.get("ends", FOREVER) <= values["starts"]:
            raise Invalid({"ends": ["The end must come after the start."]})
        return super().validate(values)
