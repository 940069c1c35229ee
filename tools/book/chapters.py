"""Finding, reading and writing the chapters, and querying their cells."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from lotkit.datasets import registry

ROOT = Path(__file__).resolve().parents[2]
BOOK_DIRECTORY = ROOT / "book"

# Keeps progress bars, and warnings from compiling a dependency, out of the stored outputs.
QUIET_ENVIRONMENT = {"TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore::SyntaxWarning"}

# Marks a cell that displays a data set's images unchanged, so its output must not be stored.
DATASET_IMAGES_TAG = "dataset-pictures"


class BookError(Exception):
    """An error in a chapter or a command line, reported without a traceback."""


def find_pages(names: Sequence[str] = (), suffixes: Sequence[str] = (".ipynb",)) -> list[Path]:
    """Return the pages whose names start with any of ``names``, such as "03"; by default all."""
    pages = sorted(path for suffix in suffixes for path in _list_pages(suffix))
    prefixes = tuple(Path(name).name for name in names)
    for prefix in prefixes:
        if not any(page.name.startswith(prefix) for page in pages):
            raise BookError(f"no page in book/ starts with {prefix!r}")
    return [page for page in pages if not prefixes or page.name.startswith(prefixes)]


def _list_pages(suffix: str) -> list[Path]:
    return [*BOOK_DIRECTORY.glob(f"*{suffix}"), *BOOK_DIRECTORY.glob(f"reference/*{suffix}")]


def get_chapter_number(name: str) -> int | None:
    """Return the two-digit number that starts the page ``name``, or None if it has none."""
    return int(name[:2]) if name[:2].isdigit() else None


def is_chapter(path: Path) -> bool:
    """Return whether ``path`` is a numbered chapter, or a file named after one."""
    return get_chapter_number(path.name) is not None


def read_version() -> str:
    """Return the version of the package and the book, from pyproject.toml."""
    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]


def read_notebook(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    """Write ``notebook`` to ``path`` atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".partial")
    temporary_path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")
    temporary_path.replace(path)


def has_tag(cell: NotebookNode, *tags: str) -> bool:
    return any(tag in cell.metadata.get("tags", ()) for tag in tags)


def get_cells(notebook: NotebookNode, cell_type: str) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == cell_type]


def find_required_data(notebook: NotebookNode) -> list[str]:
    """Return the data directories whose loaders appear in the code of ``notebook``."""
    code = "\n".join(cell.source for cell in get_cells(notebook, "code"))
    names = [name for name in registry.available() if re.search(rf"\bload_{name}\b", code)]
    return [registry.source(name).folder for name in names]
