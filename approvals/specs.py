"""The fields of a rule."""

from rest_framework import serializers

from core.errors import Invalid
from core.fields import Choice, ListOf, Name, Number, OptionalNumber, Readable, Text
from core.kinds import kinds
from core.specs import Spec, Values
from tenants.records import Reference


def _names(child: Readable[str], help_text: str) -> ListOf[str]:
    return ListOf(child, max_length=200, required=False, help_text=help_text)


class Figures(Spec):
    nodes = OptionalNumber(max_value=10**7, help_text="Nodes in the request's pools, once approved.")
    gpus = OptionalNumber(max_value=10**7, help_text="GPUs in those nodes.", label="GPUs")
    days = OptionalNumber(
        max_value=10**7, help_text="Length of the longest lease. One with no end counts as infinite."
    )


class RuleSpec(Spec):
    name = Name()
    approvals = Number(
        min_value=0, max_value=10, help_text="How many people must approve. 0 approves automatically."
    )
    groups = _names(Text(max_length=150), "Only approvers in these sign-in groups count.")
    people = _names(Text(max_length=150), "Approvers who also count, by user name.")
    priority = OptionalNumber(
        max_value=10**7,
        help_text="Of the rules that fit a change, the highest applies. On a tie, the strictest.",
    )
    kinds = ListOf(Text(), required=False)
    targets = _names(Reference("target"), "Only changes on these targets.")
    tenants = _names(Name(), "Only changes of these tenants.")
    at_least = Figures(required=False, help_text="Only requests that reach all of these.")
    at_most = Figures(required=False, help_text="Only requests that stay within all of these.")

    def get_fields(self) -> dict[str, serializers.Field]:
        choice = Choice(sorted(kinds))
        return super().get_fields() | {"kinds": _names(choice, "Only changes of these kinds.")}

    def validate(self, values: Values) -> Values:
        if not values["approvals"] and not values.get("kinds"):
            raise Invalid({"kinds": ["A rule that approves at once must name the kinds that it approves."]})
        if not values["approvals"] and (values.get("groups") or values.get("people")):
            raise Invalid({"approvals": ["With no approvals, no group or person is asked."]})
        for name, most in values.get("at_most", {}).items():
            if values.get("at_least", {}).get(name, 0) > most:
                raise Invalid({"at_most": {name: ["This is below at_least, so no request would match."]}})
        return super().validate(values)
