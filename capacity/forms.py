from typing import Any

from django import forms

from capacity import transfers
from core.models import User


class PoolChoice(forms.ModelChoiceField):
    def label_from_instance(self, pool: Any) -> str:
        return f"{pool.key} on {pool.target.name}"


class MoveForm(forms.Form):
    source = PoolChoice(None, label="From")
    destination = PoolChoice(None, label="To")
    nodes = forms.CharField(required=False, help_text="The nodes to move, by their current names.")
    count = forms.IntegerField(min_value=1, required=False, help_text="Or how many. Idle ones go first.")
    names = forms.CharField(
        label="New names",
        required=False,
        help_text="If the other target has never seen them: what they will be called there, in order.",
    )
    reason = forms.CharField(max_length=4000, required=False)

    def __init__(self, *args: Any, user: User, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if isinstance(field, PoolChoice):
                field.queryset = transfers.pools_for(user).select_related("target")


class SwapForm(forms.Form):
    exclude = forms.CharField(label="Not these nodes", required=False, help_text="Others are chosen instead.")
    include = forms.CharField(label="But these", required=False, help_text="They must meet the pool's needs.")


class ForceForm(forms.Form):
    reason = forms.CharField(max_length=500, help_text="Saved in the audit log, where both tenants see it.")
