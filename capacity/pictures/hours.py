"""Usage as one stacked bar a month."""

from collections import Counter, defaultdict
from datetime import datetime

from capacity.pictures import OTHERS, OTHERS_COLOUR, colours
from core.specs import Values

MEASURES = {"node_hours": "Node-hours", "gpu_hours": "GPU-hours"}


def draw(rows: list[Values]) -> Values:
    totals: dict[str, Counter[str]] = {measure: Counter() for measure in MEASURES}
    for row in rows:
        for measure in MEASURES:
            totals[measure][row["tenant"]] += row[measure]
    fills = colours(totals["node_hours"] + totals["gpu_hours"])
    return {
        "charts": {
            title: _bars(rows, measure, fills)
            for measure, title in MEASURES.items()
            if totals[measure].total()
        },
        "tenants": [
            {"name": name, "fill": fills.get(name, OTHERS_COLOUR), **{m: totals[m][name] for m in MEASURES}}
            for name, _ in totals["node_hours"].most_common()
        ],
    }


def _bars(rows: list[Values], measure: str, fills: dict[str, str]) -> list[Values]:
    months: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        months[row["month"]][row["tenant"] if row["tenant"] in fills else OTHERS] += row[measure]
    longest, bars = max(hours.total() for hours in months.values()), []
    for month, hours in months.items():
        parts, x = [], 0.0
        for name in (name for name in (*fills, OTHERS) if hours[name]):
            width = 100 * hours[name] / longest
            place = {"x": round(x, 2), "width": round(width, 2), "fill": fills.get(name, OTHERS_COLOUR)}
            parts.append({"name": name, "hours": hours[name], **place})
            x += width
        bars.append(
            {"month": datetime.strptime(month, "%Y-%m").date(), "total": hours.total(), "parts": parts}
        )
    return bars
