"""Number the figures and statements of the chapters, and format the references to them.

``{{theorem brenier}}`` declares a label, and ``{{ref brenier}}`` refers to it from any chapter.
"""

import re
from collections import Counter
from dataclasses import dataclass

from nbformat import NotebookNode

from .chapters import BookError, get_cells, get_chapter_number

# The counter of each kind of label.
COUNTERS = {
    "figure": "figure",
    "definition": "definition",
    "theorem": "theorem",
    "proposition": "theorem",
    "algorithm": "algorithm",
}
_KINDS = "|".join(COUNTERS)
# Matches a request both before and after it is filled.
DECLARATION = re.compile(rf'(?:\{{\{{ *|data-from=")({_KINDS}) ([\w-]+)')
LABEL_LINK = re.compile(rf"\[(\w+ \d+\.\d+)\]\((?:([\w-]+)\.ipynb)?(#(?:{_KINDS})-[\w-]+)\)")


@dataclass(frozen=True)
class Label:
    """A numbered item, such as the ``title`` "Theorem 2.1" with the ``anchor`` theorem-brenier."""

    chapter: str
    anchor: str
    title: str

    def format_declaration(self, suffix: str) -> str:
        return f'<b id="{self.anchor}">{self.title}{suffix}</b>'

    def format_link(self, current_chapter: str) -> str:
        page = "" if self.chapter == current_chapter else f"{self.chapter}.ipynb"
        return f"[{self.title}]({page}#{self.anchor})"


def collect_labels(notebook: NotebookNode, chapter: str) -> dict[str, Label]:
    """Return the labels of ``notebook`` by name. A ``chapter`` with no number counts as 0."""
    chapter_number = get_chapter_number(chapter) or 0
    labels: dict[str, Label] = {}
    counts: Counter[str] = Counter()
    for cell in get_cells(notebook, "markdown"):
        for kind, name in DECLARATION.findall(cell.source):
            if name in labels:
                raise BookError(f"{chapter} declares the label {name!r} twice")
            counts[COUNTERS[kind]] += 1
            title = f"{kind.capitalize()} {chapter_number}.{counts[COUNTERS[kind]]}"
            labels[name] = Label(chapter, f"{kind}-{name}", title)
    return labels


def convert_links_to_html(text: str) -> str:
    """Return ``text`` with its links to labels in HTML, since MyST links only to headings."""

    def format_anchor(match: re.Match[str]) -> str:
        title, chapter, fragment = match.groups()
        return f'<a href="{f"{chapter}.html" if chapter else ""}{fragment}">{title}</a>'

    return LABEL_LINK.sub(format_anchor, text)
