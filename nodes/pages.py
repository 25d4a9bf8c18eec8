from datetime import timedelta

from django.db.models import Count, Q
from django.urls import path, reverse
from django.utils import timezone

from core import pages
from core.listing import listings
from core.models import User
from core.pages import Context
from core.views import excerpt
from nodes import views
from nodes.models import Node, Pool
from nodes.platforms import platforms
from sync.models import Target
from tenants import access

urlpatterns = [
    path("nodes/<int:pk>/", views.node, name="node"),
    path("nodes/hold/", views.hold, name="hold-nodes"),
    path("nodes/maintain/", views.maintain, name="maintain"),
    path("nodes/pool/", views.pool_of, name="pool-of"),
]

SOON = timedelta(days=30)
MOST_SHOWN = 12


@pages.buttons("node")
def node_buttons(node: Node, user: User) -> dict[str, str]:
    found = {"Change": reverse("change", args=["node", *views.keys_of([node])])} if user.is_admin else {}
    return found | ({"Hold": pages.url("hold-nodes", selected=node.pk)} if user.is_approver else {})


@pages.panel("components/excerpt.html", "pool", order=60)
def members(pool: Pool, user: User) -> Context | None:
    hidden = ("tenant", "pool", "state")
    return excerpt("nodes", user, MOST_SHOWN, hidden, pool_id=str(pool.pk), target=pool.target.name)


@pages.panel("nodes/target_nodes.html", "target", order=20)
def inventory(target: Target, user: User) -> Context | None:
    if target.type not in platforms() or not target.sightings.exists():
        return None
    counts = {
        state: listings["nodes"].select(user, {"target": target.name, "state": state}).count()
        for state in ("free", "held", "missing")
    }
    return {"target": target, "counts": counts} | target.sightings.aggregate(
        found=Count("pk"), on_offer=Count("pk", filter=Q(offered=True))
    )


@pages.panel("nodes/ending.html", "home", order=5, side=True)
def ending(_: None, user: User) -> Context | None:
    pools = access.visible(user, Pool.objects.filter(removed=False, ends__lt=timezone.now() + SOON))
    found = list(pools.order_by("ends")[:MOST_SHOWN])
    return {"pools": found} if found else None
