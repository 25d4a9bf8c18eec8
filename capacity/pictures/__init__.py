"""The figures behind the fleet map, the timeline and the usage chart. Templates draw them as SVG."""

from collections import Counter

# Mid tones, which stand out on light and dark pages alike.
PALETTE = (
    *("#3b7ddd", "#2f9e62", "#d9534f", "#8668d6", "#e8832a"),
    *("#1f9fb0", "#c8519e", "#7a9a3a", "#a4714f", "#5560b8"),
)
OTHERS, OTHERS_COLOUR = "all others", "#6b7686"


def colours(sizes: Counter[str]) -> dict[str, str]:
    """Colours for the largest entries, assigned in name order so that they stay stable as sizes change."""
    largest = sorted(name for name, _ in sizes.most_common(len(PALETTE)))
    return dict(zip(largest, PALETTE, strict=False))
