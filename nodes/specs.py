"""The fields that every platform's targets and pools have. Each platform subclasses them."""

from datetime import UTC, datetime
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from core.errors import Invalid
from core.specs import ADVANCED, HostList, Name, Spec, Values
from nodes.models import FOREVER
from nodes.needs import NeedsSpec
from nodes.offers import Offer
from nodes.platforms import platforms
from sync.specs import TargetSpec
from tenants.records import Reference

ONE_OFF = ("include", "exclude")  # they steer one change, and the record does not keep them


YEARS = range(2000, 2200)


class Moment(serializers.DateTimeField):
    def default_timezone(self) -> Any:
        """The site's, not the viewer's: requester and approver must read one spec alike."""
        return timezone.get_default_timezone()

    def to_internal_value(self, value: Any) -> datetime:
        moment = super().to_internal_value(value)
        if moment.year not in YEARS:
            raise Invalid(f"Give a year from {YEARS[0]} to {YEARS[-1]}.")
        return moment.astimezone(UTC)


def _nodes(help_text: str, *, advanced: bool = False) -> HostList:
    return HostList(required=False, allow_blank=True, help_text=help_text, style={"advanced": advanced})


class PlatformReference(Reference):
    """A target of any type that has nodes."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__("target", list(platforms()), **kwargs)


class PlatformSpec(TargetSpec):
    offer = Offer(
        required=False,
        allow_blank=True,
        help_text="Nodes that tenants may ask for: all, a list (worker[1-40]) or a selector (rack=r1).",
    )

    def get_fields(self) -> dict[str, serializers.Field]:
        """Forms ask what to offer after they ask how to connect."""
        fields = super().get_fields()
        fields["offer"] = fields.pop("offer")
        return fields


class PoolSpec(Spec):
    tenant = Reference("tenant", required=False, help_text="Without one, the pool is the site's own.")
    name = Name()
    target = PlatformReference(help_text="The system that the nodes serve.")
    count = serializers.IntegerField(
        min_value=0, max_value=10**6, required=False, help_text="How many nodes."
    )
    nodes = _nodes("Or which ones, such as worker[1-4].")
    placement = serializers.ChoiceField(
        [("pack", "Packed in one rack"), ("spread", "Spread over racks")],
        required=False,
        help_text="Where the nodes of a count stand.",
        style=ADVANCED,
    )
    needs = NeedsSpec(required=False, help_text="What each node must have.")
    starts = Moment(required=False, help_text="To book ahead. Without it, the pool starts once approved.")
    ends = Moment(required=False, help_text="The nodes then go back, and the data stays.")
    include = _nodes("With a count: nodes that this change must take.", advanced=True)
    exclude = _nodes("With a count: nodes that this change must give back or pass over.", advanced=True)
    adopt = serializers.BooleanField(
        required=False, help_text="Take over objects that exist already.", style=ADVANCED
    )

    admin_only = {"adopt"}

    def validate(self, values: Values) -> Values:
        if "count" in values and "nodes" in values:
            raise Invalid({"count": ["Give a count or a list of nodes, not both."]})
        if "nodes" in values and (stray := [name for name in ONE_OFF if values.get(name)]):
            raise Invalid({stray[0]: ["This goes with a count. Change the list of nodes instead."]})
        if "starts" in values and values.get("ends", FOREVER) <= values["starts"]:
            raise Invalid({"ends": ["The end must come after the start."]})
        return super().validate(values)
