from datetime import datetime

from django.db.models import QuerySet

from core.listing import Column, Filter, Listing
from core.models import CONSOLE, User
from core.pages import Link, ListPage, admins


class Users(Listing):
    name = "users"
    columns = (
        Column("id", int),
        Column("name", source="username"),
        Column("email"),
        Column("role"),
        Column("active", bool, "is_active"),
        Column("provider", source="identity__issuer"),
        Column("last_sign_in", datetime, "last_login"),
        Column("groups_lapse_at", datetime, "identity__lapses_at"),
    )
    filters = (Filter("name", "username"), Filter("role", choices=User.Role.values))
    searched = ("username", "email")
    ordering = "name"
    page = ListPage(
        section="Site",
        who=admins,
        title="People",
        row_route="admin:core_user_change",
        buttons=[Link("Add a local account", "admin:core_user_add")],
        bulk=[Link("Offboard", "offboard")],
    )

    def visible(self, user: User) -> QuerySet:
        return User.objects.exclude(username=CONSOLE) if user.is_admin else User.objects.none()
