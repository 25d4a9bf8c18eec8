"""The kind that says how many approvals a change needs."""

from typing import Any

from rest_framework import serializers

from approvals import policy
from core.changes import Change, Draft
from core.errors import Invalid
from core.kinds import kinds
from core.specs import Name, Spec, Values
from core.text import counted
from tenants.records import RecordKind, Reference


def _number(help_text: str, **kwargs: Any) -> serializers.IntegerField:
    options = {"min_value": 0, "max_value": 10**7, "required": False, **kwargs}
    return serializers.IntegerField(help_text=help_text, **options)


def _names(child: serializers.Field, help_text: str) -> serializers.ListField:
    return serializers.ListField(child=child, max_length=200, required=False, help_text=help_text)


class Figures(Spec):
    nodes = _number("In the request's pools, afterwards.")
    gpus = _number("In those nodes.", label="GPUs")
    days = _number("Of the longest lease. One with no end is longer than any.")


class RuleSpec(Spec):
    name = Name()
    approvals = _number("How many people must approve. With 0, nobody need.", max_value=10, required=True)
    groups = _names(serializers.CharField(max_length=150), "Only approvers in these sign-in groups count.")
    people = _names(serializers.CharField(max_length=150), "And these approvers, by user name.")
    priority = _number("Of the rules that fit a change, the highest applies. On a tie, the strictest.")
    kinds = serializers.ListField(required=False)
    targets = _names(Reference("target"), "Only changes on these targets.")
    tenants = _names(Name(), "Only changes of these tenants.")
    at_least = Figures(required=False, help_text="Only requests that reach all of these.")
    at_most = Figures(required=False, help_text="Only requests that stay within all of these.")

    def get_fields(self) -> dict[str, Any]:
        choice = serializers.ChoiceField(sorted(kinds))
        return super().get_fields() | {"kinds": _names(choice, "Only changes of these kinds.")}

    def validate(self, values: Values) -> Values:
        if not values["approvals"] and not values.get("kinds"):
            raise Invalid({"kinds": ["A rule that approves at once must name the kinds that it approves."]})
        if not values["approvals"] and (values.get("groups") or values.get("people")):
            raise Invalid({"approvals": ["With no approvals, no group or person is asked."]})
        for name, most in values.get("at_most", {}).items():
            if values.get("at_least", {}).get(name, 0) > most:
                raise Invalid({"at_most": {name: ["This is less than the least, so nothing would fit."]}})
        return super().validate(values)


class RuleKind(RecordKind):
    """Which requests are approved at once, and which need several approvers or certain ones."""

    name, plural = "rule", "rules"
    spec = RuleSpec
    order = 25
    listed_fields = ("approvals", "groups", "priority", "kinds", "targets", "tenants", "at_least", "at_most")

    def saved(self, change: Change, draft: Draft) -> None:
        spec = change.record.spec
        if not spec["approvals"]:
            draft.warn(change, f"Requests that fit {change.key} will be approved with nobody reading them.")
        elif (able := policy.able_to_approve(spec).count()) < spec["approvals"]:
            text = f"{change.key} needs {counted(spec['approvals'], 'approver')}, and has {able} to draw on."
            draft.warn(change, f"{text} Requests that fit it will wait.")
