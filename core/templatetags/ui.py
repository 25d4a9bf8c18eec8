"""The components that pages are made of. Their look is in static/tenantry.css."""

import difflib
import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

import yaml
from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from core.text import counted

register = template.Library()

WORDS_BY_TONE = {
    "good": "active add adopt approved confirmed create done free healthy live ok ready running success",
    "info": "arriving booked closing draining held info open pending provisioning releasing syncing update",
    "warning": "drifted expired frozen grace late maintenance missing paused unknown waiting warning",
    "danger": "conflict danger delete error failed overdue rejected remove unreachable",
}
TONES = {word: tone for tone, words in WORDS_BY_TONE.items() for word in words.split()}
BLANK = mark_safe('<span class="muted">&ndash;</span>')
NEARLY_FULL = 0.9
UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
NAMES = "API CPU CPUs CSM GiB GPU GPUs HSM Kubernetes Nova OpenStack PCI Slurm TAPMS URL UUID"
SPELLINGS = {name.lower(): name for name in NAMES.split()}


@register.filter
def phrase(name: str) -> str:
    """An identifier as it reads inside a sentence: `slurm-cluster` is "Slurm cluster"."""
    return " ".join(SPELLINGS.get(word, word) for word in re.split("[-_ ]", name))


@register.filter
def words(name: str) -> str:
    return capfirst(phrase(name)) or ""


@register.filter
def tone(word: object) -> str:
    """The CSS class that colours a state, a status or an action such as `request.approved`."""
    return TONES.get(str(word).lower().rpartition(".")[2], "")


@register.simple_tag
def badge(word: object, colour: str = "") -> str:
    if not word:
        return ""
    busy = " busy" if word == "syncing" else ""
    return format_html('<span class="badge {}{}">{}</span>', colour or tone(word), busy, word)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name
    )


@register.filter
def exactly(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M %Z}"


@register.filter
def when(moment: datetime | None) -> SafeString:
    """A time as people say it, with the exact one on hover. Distant times are dates."""
    if moment is None:
        return BLANK
    moment, away = timezone.localtime(moment), moment - timezone.now()
    if abs(away) > timedelta(days=14):
        words = f"{moment.day} {moment:%b %Y}"
    elif abs(away) < timedelta(minutes=1):
        words = "just now" if away <= timedelta() else "within a minute"
    else:
        unit = next(name for name, span in UNITS.items() if abs(away) >= span * 0.99)
        amount = counted(round(abs(away) / UNITS[unit]), unit)
        words = f"in {amount}" if away > timedelta() else f"{amount} ago"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(),
        exactly(moment),
        words,
    )


@register.filter
def show(value: Any) -> SafeString:
    """Any value of a record, for people to read."""
    match value:
        case None | "" | []:
            return BLANK
        case bool():
            return mark_safe("yes" if value else "no")
        case datetime():
            return when(value)
        case Mapping():
            return facts(value) if value else BLANK
        case [Mapping(), *_]:
            return format_html('<div class="stack tight">{}</div>', mark_safe("".join(map(show, value))))
        case [*items]:
            return mark_safe(", ".join(map(show, items)))
    if hasattr(value, "get_absolute_url"):
        return format_html('<a href="{}">{}</a>', value.get_absolute_url(), value)
    return conditional_escape(value)


@register.simple_tag
def facts(values: Mapping[str, object]) -> SafeString:
    pairs = ((label, show(value)) for label, value in values.items())
    return format_html('<dl class="facts">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", pairs))


@register.simple_tag
def command(text: str) -> SafeString:
    return format_html(
        '<div class="command"><pre>{}</pre><button type="button" class="small" data-copy>Copy</button></div>',
        text,
    )


@register.simple_block_tag
def empty_state(content: str, title: str) -> SafeString:
    return format_html('<div class="empty"><strong>{}</strong>{}</div>', title, content)


@register.simple_block_tag
def table_frame(content: str, label: str) -> SafeString:
    """Around a table's head and body. It scrolls sideways, by keyboard too."""
    frame = '<div class="table" tabindex="0" role="region" aria-label="{}"><table>{}</table></div>'
    return format_html(frame, label, content)


@register.inclusion_tag("components/meter.html")
def meter(label: str, used: float, limit: float | None, colour: str | None = None) -> dict[str, object]:
    if colour is None and limit:
        colour = "danger" if used > limit else "warning" if used >= limit * NEARLY_FULL else ""
    return {"label": label, "used": used, "limit": limit, "tone": colour or ""}


@register.inclusion_tag("components/diff.html")
def diff(rows: Iterable[Mapping[str, object]], old: str = "Before", new: str = "After") -> dict[str, object]:
    """Rows of {field, old, new}. Where both sides are long, only the lines that differ are shown."""
    shown = []
    for row in rows:
        before, after = as_text(row["old"]), as_text(row["new"])
        lines = []
        if before and after and "\n" in before and "\n" in after:
            lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[3:]
        shown.append({"field": row["field"], "old": before, "new": after, "lines": lines})
    return {"rows": shown, "old": old, "new": new}


@register.filter
def as_text(value: object) -> str | None:
    if value is None or (value and isinstance(value, str)):
        return value
    return yaml.safe_dump(value, allow_unicode=True, sort_keys=False).removesuffix("...\n").strip()


@register.filter
def happened(action: str) -> str:
    """An audit event's action, on a page about its subject: `request.approved` is "Approved"."""
    noun, _, verb = action.partition(".")
    return words(verb if noun in ("request", "record", "resource") else f"{noun} {verb}")
