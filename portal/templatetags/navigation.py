from django import template

from core import pages
from core.listing import listings
from core.models import Site, User
from core.pages import Link
from core.templatetags.ui import words
from sync.views import visible_records
from tenants.records import record_kinds

register = template.Library()


@register.inclusion_tag("components/navigation.html", takes_context=True)
def navigation(context: template.RequestContext) -> pages.Context:
    user, path = context["user"], context.get("section_url") or context.request.path
    unused = {name for name in _unused_lists(user) if path != pages.url(name)}
    of_lists = [
        Link(shown.title or words(name), name, shown.section, shown.who, shown.order)
        for name, listing in listings.items()
        if (shown := listing.page).section is not None and name not in unused
    ]
    sections: dict[str, list[pages.Context]] = {section: [] for section in pages.SECTIONS}
    for link in sorted([*pages.ui.links, *of_lists], key=lambda link: (link.order, link.title)):
        if link.section in sections and link.who(user):
            base = link.url.partition("?")[0]
            is_current = path == "/" if base == "/" else path.startswith(base)
            count = link.count(user) if link.count else 0
            sections[link.section].append({"link": link, "is_current": is_current, "count": count})
    own = sections.pop("You")
    filled = [
        {
            "name": name,
            "entries": entries,
            "unfolded": name != "Site" or not user.is_approver or any(one["is_current"] for one in entries),
        }
        for name, entries in sections.items()
        if entries
    ]
    return {"sections": filled, "own": own, "user": user, "csrf_token": context.get("csrf_token")}


def _unused_lists(user: User) -> list[str]:
    """The lists to hide from the navigation, because the user can see no records of their kinds."""
    used = {
        "tenant",
        "pool",
        "target",
        *visible_records(user).values_list("kind", flat=True).distinct(),
    }
    return [kind.plural for kind in record_kinds() if kind.name not in used]


@register.simple_tag
def freeze_reason() -> str:
    return Site.get().frozen
