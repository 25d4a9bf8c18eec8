"""The admin console shows every model, but edits only accounts. Everything else changes through requests."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Model
from django.http import HttpRequest

from core import audit
from core.models import Event, User

MOST_COLUMNS = 8

admin.site.site_header = admin.site.site_title = "Tenantry"
admin.site.index_title = "Admin console"
admin.site.unregister(Group)  # rights come from site roles and tenant roles


class ReadOnly(admin.ModelAdmin):
    """Columns, search and filters come from the model's fields, unless a subclass names them."""

    list_display: Any = ()
    show_full_result_count = False

    @property
    def short_fields(self) -> list[models.Field]:
        fields = [field for field in self.opts.fields if field.editable and not field.auto_created]
        return [one for one in fields if not isinstance(one, models.JSONField | models.TextField)][
            :MOST_COLUMNS
        ]

    def get_list_display(self, request: HttpRequest) -> Any:
        return self.list_display or ["pk", *(field.name for field in self.short_fields)]

    def get_list_select_related(self, request: HttpRequest) -> Any:
        return [field.name for field in self.short_fields if field.is_relation]

    def get_search_fields(self, request: HttpRequest) -> Any:
        texts = [one.name for one in self.opts.fields if isinstance(one, models.CharField | models.TextField)]
        return self.search_fields or texts or ["pk__iexact"]

    def get_list_filter(self, request: HttpRequest) -> Any:
        sorts = models.BooleanField | models.DateField
        return self.list_filter or [
            one.name for one in self.short_fields if one.choices or isinstance(one, sorts)
        ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False


@admin.register(Event)
class EventAdmin(ReadOnly):
    list_display = ("at", "actor", "action", "subject", "message")
    list_filter = ("action", "at")


@admin.register(User)
class AccountAdmin(UserAdmin):
    list_display = ("username", "email", "role", "is_active", "last_login")
    list_filter = ("role", "is_active")
    fieldsets = (
        (None, {"fields": ("username", "password", "role", "is_active")}),
        ("Contact", {"fields": ("first_name", "last_name", "email")}),
    )

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        """Memberships are keyed by user name, so a rename could grant another person's rights."""
        if obj is None:
            return ()
        return ("username", "role", "is_active") if obj == request.user else ("username",)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        """Requests and approvals refer to their users permanently. Deactivate the account instead."""
        return False

    def log_addition(self, request: Any, obj: User, message: Any) -> LogEntry:
        audit.log("user.added", f"user {obj}", actor=request.user)
        return super().log_addition(request, obj, message)

    def log_change(self, request: Any, obj: User, message: Any) -> LogEntry:
        entry = super().log_change(request, obj, message)
        said = entry.get_change_message()
        audit.log(
            "user.changed", f"user {obj}", said, actor=request.user, role=obj.role, active=obj.is_active
        )
        return entry
