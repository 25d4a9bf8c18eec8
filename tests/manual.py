"""The README and the manual, whose examples the tests run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def examples(page):
    """The page's lists of specs, as text."""
    return [text for text in blocks(page, "yaml") if re.search(r"^- \{?kind: ", text, re.MULTILINE)]
