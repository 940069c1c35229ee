"""Exported copies of the chapters: for download, for Colab and for students."""

import os
import re
from pathlib import Path

import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from . import prose
from .author_code import remove_author_code
from .chapters import ROOT, BookError, get_cells, has_tag, read_notebook, read_version

PAGE_LINK = re.compile(r"\[([^\[\]]+)\]\(([\w/-]+)\.(?:ipynb|md)(#[\w-]+)?\)")

# Names a file, since an index may hold an unrelated package called lotkit.
INSTALL_NOTE = """\
**Installation.** This notebook needs the package lotkit, which is not on PyPI. Download its wheel
from {start_page}, and put it in this notebook's directory. Then run this line once, in a new cell:

```
%pip install "./lotkit-{version}-py3-none-any.whl[particles]"
```"""
COLAB_NOTE = "\n\nOn Colab, the next cell installs lotkit for you, so you can skip these steps."
COLAB_INSTALL_CODE = """\
import sys

if "google.colab" in sys.modules:
    %pip install -q "lotkit[particles] @ git+{url}"
"""


def read_repository_url() -> str:
    """Return the repository's GitHub URL, or "" if it has none.

    The URL is ``repository.url`` of _config.yml, or else the one that GitHub Actions sets in
    ``GITHUB_SERVER_URL`` and ``GITHUB_REPOSITORY``.
    """
    config = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))
    url, origin = config["repository"]["url"] or "", "repository.url"
    if not url and (repository := os.environ.get("GITHUB_REPOSITORY")):
        url = f"{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/{repository}"
        origin = "GITHUB_SERVER_URL/GITHUB_REPOSITORY"
    if url and not re.fullmatch(r"https://github\.com/[\w-]+/[\w.-]+(?<!\.git)", url):
        raise BookError(f"{origin} must have the form https://github.com/OWNER/NAME, got {url}")
    return url


def create_standalone_notebook(path: Path, url: str) -> NotebookNode:
    """Return the chapter at ``path`` as a notebook that needs no other file of the book.

    It has installation instructions, and no author-only code. With a repository ``url``, links to
    other pages go to the published site, and a cell installs lotkit on Colab. Without one, those
    links become plain text.
    """
    notebook = read_notebook(path)
    prose.fill_requests(notebook, path.stem)
    remove_author_code(notebook)
    replacement = rf"[\1]({_get_site_url(url)}/book/\2.html\3)" if url else r"\1"
    for cell in get_cells(notebook, "markdown"):
        cell.source = PAGE_LINK.sub(replacement, cell.source)
    notebook.cells[1:1] = _create_install_cells(url)
    return notebook


def create_student_notebook(path: Path, url: str) -> NotebookNode:
    """Return the standalone notebook without solutions and outputs, but with the self-checks."""
    notebook = create_standalone_notebook(path, url)
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        if not has_tag(cell, "solution", "rubric"):
            cells.append(cell)
        elif cell.cell_type == "code" and not has_tag(cells[-1], "starter", "check"):
            metadata = {"tags": ["starter"]}
            cells.append(new_code_cell("# Your code here.", id=cell.id, metadata=metadata))
    notebook.cells = cells
    remove_author_code(notebook)  # again, for the helpers that only solutions use
    clear_outputs(notebook)
    return notebook


def clear_outputs(notebook: NotebookNode) -> None:
    for cell in get_cells(notebook, "code"):
        cell.outputs, cell.execution_count = [], None


def _get_site_url(repository_url: str) -> str:
    """Return the address at which GitHub Pages serves the repository."""
    owner, name = repository_url.split("/")[-2:]
    host = f"{owner.lower()}.github.io"
    return f"https://{host}" if name.lower() == host else f"https://{host}/{name}"


def _create_install_cells(url: str) -> list[NotebookNode]:
    start_page = "the book's start page"
    if url:
        start_page = f"[{start_page}]({_get_site_url(url)}/book/index.html)"
    note = INSTALL_NOTE.format(start_page=start_page, version=read_version())
    if not url:
        return [new_markdown_cell(note, id="install-note")]
    return [
        new_markdown_cell(note + COLAB_NOTE, id="install-note"),
        new_code_cell(COLAB_INSTALL_CODE.format(url=url).strip(), id="install"),
    ]
