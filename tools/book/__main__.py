"""Run, build, check and export the book."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from nbformat import NotebookNode

from . import classroom, export, homework, refresh
from .chapters import ROOT, BookError, find_pages, is_chapter, write_notebook

COMMANDS = {
    "build": "build the site from the stored outputs into OUT/html",
    "check": "test the site in OUT/html in headless Chromium",
    "pdf": "build the site, and the whole book as one PDF in OUT/html/downloads",
    "refresh": "run chapters and store their outputs",
    "fill": "update numbers, citations and listings in the prose, without running it",
    "students": "write notebooks without solutions into OUT/students",
    "slides": "write slide decks into OUT/slides",
    "quizzes": "write the quizzes and their answers, in GIFT format, into OUT/quizzes",
    "homework": "write an nbgrader course, with one assignment per chapter, into OUT/homework",
    "classroom": "test the student notebooks after the documented offline installation",
}


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.book", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    subparsers = {
        name: commands.add_parser(name, help=summary, description=summary)
        for name, summary in COMMANDS.items()
    }
    for name, subparser in subparsers.items():
        if name != "check":
            subparser.add_argument("pages", nargs="*", help="such as 03 or 07-faces (default: all)")
        if name not in ("refresh", "fill", "classroom"):
            subparser.add_argument(
                "--out", type=Path, default=ROOT / "_build", help="default: _build"
            )
    subparsers["refresh"].add_argument(
        "--full", action="store_true", help="the papers' full protocol"
    )
    subparsers["check"].add_argument(
        "--screenshots", action="store_true", help="into OUT/screenshots"
    )
    return parser.parse_args(argv)


def run_command(args: argparse.Namespace) -> None:
    # The modules that are imported below need the "book" extra.
    match args.command:
        case "build":
            from .build import build_site

            print(f"Open {build_site(args.out, find_site_pages(args.pages)) / 'index.html'}")
        case "check":
            from .browser import check_site

            screenshots = args.out / "screenshots" if args.screenshots else None
            if errors := check_site(args.out / "html", screenshots):
                raise BookError("\n".join(["the site has errors", *errors]))
            print("Every page passes at desktop and phone width.")
        case "pdf":
            from .pdf import build_pdf

            print(f"Wrote {build_pdf(args.out, find_site_pages(args.pages))}")
        case "refresh":
            for path in find_pages(args.pages):
                print(refresh.refresh_chapter(path, args.full), flush=True)
        case "fill":
            for path in find_pages(args.pages):
                refresh.fill_chapter(path)
        case "students":
            directory = args.out / "students"
            targets = {path: directory / path.name for path in find_pages(args.pages)}
            export_notebooks(targets, export.create_student_notebook)
            print(f"Wrote {len(targets)} notebooks to {directory}")
        case "slides":
            from .slides import write_slides_with_examples

            write_slides_with_examples(find_chapters(args.pages), args.out / "slides")
            print(f"Open {args.out / 'slides' / 'index.html'}")
        case "quizzes":
            from .quiz import write_quizzes

            write_quizzes(find_chapters(args.pages), args.out / "quizzes")
            print(f"Wrote the quizzes to {args.out / 'quizzes'}")
        case "homework":
            directory = args.out / "homework"
            paths = find_chapters(args.pages)
            targets = {path: directory / "source" / path.stem / path.name for path in paths}
            export_notebooks(targets, homework.create_homework_notebook)
            homework.write_config(directory)
            print(f"Wrote {len(targets)} assignments to {directory}")
        case "classroom":
            classroom.check_classroom(find_pages(args.pages))
            print("The student notebooks pass in the documented environment.")


def find_site_pages(names: Sequence[str]) -> list[Path]:
    """Return the pages that ``names`` select. An empty list stands for the whole site."""
    return find_pages(names, (".ipynb", ".md")) if names else []


def find_chapters(names: Sequence[str]) -> list[Path]:
    """Return the numbered chapters among the pages that ``names`` select."""
    return [path for path in find_pages(names) if is_chapter(path)]


def export_notebooks(
    targets: dict[Path, Path], create_notebook: Callable[[Path, str], NotebookNode]
) -> None:
    """Convert each chapter and write it to its target, unless any target exists already."""
    for target in targets.values():
        if target.exists():
            raise BookError(
                f"{target.parent} already contains {target.name}; delete it or change --out"
            )
    url = export.read_repository_url()
    notebooks = {target: create_notebook(path, url) for path, target in targets.items()}
    for target, notebook in notebooks.items():
        write_notebook(notebook, target)


def main(argv: Sequence[str] | None = None) -> None:
    try:
        run_command(parse_arguments(argv))
    except BookError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
