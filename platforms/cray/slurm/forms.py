"""The quick form for a Slurm cluster: a name, and the numbers of compute and login nodes."""

from typing import Any

from django import forms

from core.errors import Invalid, explain
from core.models import Record, User
from core.specs import Values
from nodes.models import Pool
from platforms.cray.slurm.profiles import DEFAULT
from platforms.cray.slurm.specs import LONGEST_NAME
from platforms.cray.specs import HsmSpec
from sync.models import Target
from tenants import access
from tenants.models import Tenant

POOL = "hpc"
# Maps the fields of the tenant, pool and cluster specs to this form's fields.
FIELDS = {
    "name": "name",
    "tenant": "name",
    "tapms_name": "name",
    "group": "name",
    "count": "compute",
    "login_count": "login",
}


def systems() -> list[str]:
    specs = map(HsmSpec.of, Target.objects.filter(type="hsm", removed=False).order_by("name"))
    return [spec.name for spec in specs if spec.tapms and spec.slurm_addresses]


class QuickForm(forms.Form):
    name = forms.CharField(
        max_length=30, help_text="Your team's name. If that tenant doesn't exist, it is requested too."
    )
    compute = forms.IntegerField(label="Compute nodes", min_value=1)
    login = forms.IntegerField(label="Login nodes", min_value=0, initial=1)
    system = forms.ChoiceField()
    profile = forms.ChoiceField(required=False, help_text="Images, storage and other settings.")
    reason = forms.CharField(
        max_length=4000,
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="What it is for. The approver reads this.",
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        profiles = Record.objects.filter(kind="slurm-profile", removed=False).values_list("name", flat=True)
        for field, names in (("system", systems()), ("profile", ["", *sorted(set(profiles) - {DEFAULT})])):
            if len(names) > 1:
                self.fields[field].choices = [(name, name or "The usual") for name in names]  # type: ignore[attr-defined]
            else:
                del self.fields[field]


def specs_for(user: User, given: Values) -> list[Values]:
    tenant, word = given["name"], given["name"].replace("-", "")
    known = access.visible(user, Tenant.objects.filter(kind="tenant", name=tenant)).exists()
    if known and Pool.objects.filter(tenant__name=tenant, name=POOL).exists():
        raise Invalid({"name": [f"{tenant} has the pool {POOL} already. Ask for a Slurm cluster on that."]})
    pool = {"kind": "pool", "tenant": tenant, "name": POOL, "target": given.get("system") or systems()[0]}
    pool |= {"count": given["compute"], "login_count": given["login"]}
    pool |= {"tapms_name": word} if word != tenant else {}
    cluster = {"kind": "slurm-cluster", "tenant": tenant, "name": word[:LONGEST_NAME], "pool": POOL}
    cluster |= {"profile": given["profile"]} if given.get("profile") else {}
    return [*([] if known else [{"kind": "tenant", "name": tenant}]), pool, cluster]


def at_fields(error: Invalid) -> Invalid:
    """Move a validation error from the generated specs to the matching form field."""
    detail: Any = error.detail
    changes = detail.get("changes") if isinstance(detail, dict) else None
    if not isinstance(changes, dict):
        return error
    field, problem = next(iter(next(iter(changes.values())).items()))
    return Invalid({FIELDS[field]: problem} if field in FIELDS else explain(Invalid(problem)))
