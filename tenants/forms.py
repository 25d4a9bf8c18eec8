from datetime import timedelta
from typing import Any

from django import forms
from django.http import QueryDict

from core.models import User
from tenants import access
from tenants.models import Tenant

LIFETIMES = {7: "7 days", 30: "30 days", 90: "90 days", 365: "1 year"}


class TenantChoice(forms.ModelChoiceField):
    def label_from_instance(self, tenant: Any) -> str:
        return str(tenant.name)


class TokenForm(forms.Form):
    name = forms.CharField(
        max_length=100, help_text="What will use it, so that you know which one to revoke."
    )
    lifetime = forms.TypedChoiceField(
        label="Expires in", choices=LIFETIMES, initial=90, coerce=lambda days: timedelta(days=int(days))
    )
    read_only = forms.BooleanField(label="Read-only", required=False)

    def __init__(self, user: User, data: QueryDict | None = None) -> None:
        super().__init__(data)
        self.fields["tenant"] = TenantChoice(
            access.visible(user, Tenant.objects.filter(removed=False)).order_by("name"),
            label="Limited to a tenant",
            required=False,
            empty_label="No: all that I may do",
        )
        self.order_fields(["name", "lifetime", "tenant"])
