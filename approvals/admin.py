"""Adding, changing or deleting a record in the admin console files a request, using the portal's form."""

from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from approvals.models import Request
from approvals.views import filing
from core.admin import ReadOnly
from core.models import Record
from core.pages import Context
from tenants.records import record_kinds


class Governed(ReadOnly):
    """Replaces Django's add and change forms, which would save the model without a request."""

    kind = ""  # the kind of record to add; if empty, the admin chooses

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return self.has_view_permission(request)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Context | None = None) -> Any:
        return filing.new(request, self.kind, self.frame(request)) if self.kind else redirect("new")

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Context | None = None
    ) -> Any:
        if (found := self.get_object(request, object_id)) is None:
            raise Http404
        return self.change_form(request, found, self.frame(request) | {"original": found})

    def change_form(self, request: HttpRequest, found: Any, frame: Context) -> Any:
        raise NotImplementedError

    def frame(self, request: HttpRequest) -> Context:
        site = self.admin_site.each_context(request)
        return site | {
            "template": "admin/request_form.html",
            "opts": self.opts,
            "is_nav_sidebar_enabled": False,
        }


@admin.register(Record)
class RecordAdmin(Governed):
    list_display = ("key", "kind", "removed", "updated_at")
    list_filter = ("kind", "removed")
    search_fields = ("key",)
    actions = ("ask_to_remove",)

    def change_form(self, request: HttpRequest, found: Record, frame: Context) -> Any:
        return redirect(found) if found.removed else filing.change(request, found.pk, frame)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Context | None = None) -> Any:
        return redirect(reverse("remove", query={"selected": object_id}))

    @admin.action(description="Ask to remove the selected records")
    def ask_to_remove(self, request: HttpRequest, chosen: QuerySet[Record]) -> Any:
        return redirect(reverse("remove", query={"selected": list(chosen.values_list("pk", flat=True))}))


@admin.register(Request)
class RequestAdmin(ReadOnly):
    list_display = ("pk", "summary", "requester", "state", "filed_at", "decide")
    list_filter = ("state", "filed_at")
    search_fields = ("summary", "reason", "requester__username")

    @admin.display(description="Plan")
    def decide(self, asked: Request) -> str:
        words = "Review and decide" if asked.state == Request.State.PENDING else "Read"
        return format_html('<a href="{}">{}</a>', asked.get_absolute_url(), words)


def register_the_rest() -> None:
    """Register each record model with RecordAdmin, and our other unregistered models as read-only."""
    for kind in record_kinds():
        if kind.model is not Record:
            admin.site.register(
                kind.model, RecordAdmin, kind=kind.name, list_filter=("removed", "updated_at")
            )
    for model in apps.get_models():
        if not model.__module__.startswith("django.") and not admin.site.is_registered(model):
            admin.site.register(model, ReadOnly)
