"""The files that the site offers for download, and the start page's list of them."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import export
from .chapters import ROOT, BookError, read_version, write_notebook

PDF_NAME = "lotkit-book.pdf"
STUDENTS_NAME = "lotkit-student-notebooks"
SLIDES_NAME = "lotkit-slides"


def format_download_list(has_pdf: bool) -> str:
    """Return a Markdown list of the downloads, with links that are relative to book/."""
    version = read_version()
    descriptions = {}
    if has_pdf:
        descriptions[PDF_NAME] = "the whole book, with solutions"
    if _is_git_checkout():
        descriptions[f"lotkit-{version}.tar.gz"] = "the source of the package and the book"
        descriptions[f"lotkit-{version}-py3-none-any.whl"] = "the package alone, as a wheel"
    descriptions[f"{STUDENTS_NAME}.zip"] = "the chapters as notebooks, without solutions"
    descriptions[f"{SLIDES_NAME}.zip"] = (
        'slides for each chapter, also <a href="../slides/index.html">on this site</a>'
    )
    lines = [
        f'- <a href="../downloads/{name}">{name}</a>: {description}.'
        for name, description in descriptions.items()
    ]
    if not _is_git_checkout():
        lines.append("- The code is in the source directory from which this site was built.")
    if url := export.read_repository_url():
        lines.append(f"- <{url}>: the repository.")
    return "\n".join(lines)


def write_downloads(chapter_paths: Sequence[Path], site_directory: Path) -> None:
    """Write each download but the PDF. ``site_directory``/slides must hold the decks."""
    directory = site_directory / "downloads"
    directory.mkdir(exist_ok=True)
    if _is_git_checkout():
        _build_distributions(directory)
    with tempfile.TemporaryDirectory() as root:
        Path(root, STUDENTS_NAME).mkdir()
        for path in chapter_paths:
            notebook = export.create_student_notebook(path, export.read_repository_url())
            write_notebook(notebook, Path(root, STUDENTS_NAME, path.name))
        shutil.make_archive(str(directory / STUDENTS_NAME), "zip", root, STUDENTS_NAME)
    shutil.make_archive(str(directory / SLIDES_NAME), "zip", site_directory, "slides")


def _is_git_checkout() -> bool:
    """Without Git's index, the project's files cannot be told from a user's own."""
    return (ROOT / ".git").exists()


def _build_distributions(output_directory: Path) -> None:
    """Build the source archive and the wheel from a copy, since Hatch packs untracked files too."""
    tracked_names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, encoding="utf-8")
    with tempfile.TemporaryDirectory() as root:
        for name in tracked_names.split("\0"):
            if (ROOT / name).is_file():  # it may be deleted and not yet committed
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, Path(root, name))
        command = [sys.executable, "-m", "hatchling", "build", "--directory", str(output_directory)]
        result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if result.returncode:
        raise BookError(f"cannot build the source archive and the wheel:\n{result.stderr}")
