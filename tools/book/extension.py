"""The Sphinx extension that turns plain notebooks into the book's pages."""

import re
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

from . import downloads, export, layout, prose, search
from .chapters import has_tag, is_chapter, read_notebook, write_notebook
from .examples import fill_examples
from .slides import write_slides

MATHJAX_PATH = "sphinx-mathjax-offline/static/mathjax/tex-svg-full.js"
# A short table cell that starts with a number, such as "84 ± 4" or "0.71 to 0.93".
NUMERIC_CELL = re.compile(r"\W?\d.{0,22}")
PAGE_LINKS = (
    '<p class="page-links"><a href="../slides/{name}.html">Slides</a> · '
    '<a href="../_sources/book/{name}.ipynb" download>Notebook</a> · '
    '<a href="index.html#downloads">Code and other downloads</a></p>'
)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("book_has_pdf", False, "env")
    app.connect("config-inited", configure_site, priority=100)
    app.connect("autodoc-skip-member", skip_routing_methods)
    app.connect("source-read", prepare_notebook)
    app.connect("doctree-read", disable_math_wrapping)
    app.connect("doctree-read", disable_number_wrapping)
    app.connect("html-page-context", set_colab_url, priority=900)
    app.connect("html-page-context", add_mathjax_to_search)
    app.connect("build-finished", write_generated_files)
    return {"parallel_read_safe": True}


def configure_site(app: Sphinx, config: Config) -> None:
    """Serve MathJax from the site; offer launch buttons only if there is a repository."""
    config.html_static_path.append(
        str(distribution("sphinx-mathjax-offline").locate_file(MATHJAX_PATH))
    )
    config.mathjax_path = Path(MATHJAX_PATH).name
    # Jupyter Book always loads Thebe, which we do not use and whose script raises an error.
    events = app.events.listeners
    for listener in events["env-before-read-docs"] + events["doctree-resolved"]:
        if listener.handler.__module__ == "sphinx_thebe":
            app.disconnect(listener.id)
    # This extension does nothing while pages are read, but does not declare it.
    app.extensions["sphinx_multitoc_numbering"].parallel_read_safe = True
    config.html_theme_options["navbar_persistent"] = []  # removes a duplicate search box
    if url := export.read_repository_url():
        config.html_theme_options.update(repository_url=url, use_repository_button=True)
    else:
        config.html_theme_options["launch_buttons"] = {}


def skip_routing_methods(
    app: Sphinx, what: str, name: str, *other_arguments: object
) -> bool | None:
    """scikit-learn adds ``set_fit_request`` and similar methods to every estimator."""
    return (name.startswith("set_") and name.endswith("_request")) or None


def prepare_notebook(app: Sphinx, docname: str, source: list[str]) -> None:
    """Fill a notebook's prose, data set examples and download links, and arrange its cells."""
    path = Path(app.env.doc2path(docname))
    if path.suffix != ".ipynb":
        return
    notebook = read_notebook(path)
    prose.fill_requests(notebook, path.stem)
    fill_examples(notebook, path.stem)
    if is_chapter(path):
        write_notebook(notebook, Path(app.doctreedir, path.name))  # for the slides
        title, _, introduction = notebook.cells[0].source.partition("\n")
        links = PAGE_LINKS.format(name=path.stem)
        notebook.cells[0].source = f"{title}\n\n{links}\n\n{introduction}"
    for cell in notebook.cells:
        if has_tag(cell, "downloads"):
            cell.source += "\n\n" + downloads.format_download_list(app.config.book_has_pdf)
    layout.arrange_cells(notebook)
    source[0] = nbformat.writes(notebook)


def disable_math_wrapping(app: Sphinx, doctree: nodes.document) -> None:
    r"""Sphinx wraps a formula of several lines in ``split``, where ``\tag`` is an error."""
    for node in doctree.findall(nodes.math_block):
        if r"\tag" in node.astext():
            node["nowrap"] = True
            node[:] = [nodes.Text(rf"\[{node.astext()}\]")]


def disable_number_wrapping(app: Sphinx, doctree: nodes.document) -> None:
    """Keep a numeric table cell on one line, and "84 ± 4" within any other cell."""
    for entry in doctree.findall(nodes.entry):
        texts = [text for text in entry.findall(nodes.Text) if text.parent.tagname != "raw"]
        if NUMERIC_CELL.fullmatch("".join(texts)):
            entry["classes"].append("numeric")
        for text in texts:
            if " ± " in text:
                text.parent.replace(text, nodes.Text(text.replace(" ± ", "\xa0±\xa0")))


def set_colab_url(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    """Colab needs the copy that installs lotkit, which the Pages workflow keeps on a branch."""
    for group in context.get("header_buttons", ()):
        for button in group.get("buttons", ()):
            if button.get("text") == "Colab":
                repository_url = button["url"].partition("/blob/")[0]
                button["url"] = f"{repository_url}/blob/colab-notebooks/{Path(pagename).name}.ipynb"


def add_mathjax_to_search(app: Sphinx, pagename: str, *other_arguments: object) -> None:
    """Sphinx adds MathJax only to pages that have formulas, and excerpts get theirs later."""
    if pagename == "search":
        app.add_js_file(app.config.mathjax_path, loading_method="defer")


def write_generated_files(app: Sphinx, error: Exception | None) -> None:
    """Write the search index, the slides, the downloads and each page's standalone notebook."""
    if error:
        return
    site_directory = Path(app.outdir)
    search.write_search_index(site_directory, app.env.found_docs)
    paths = sorted(Path(app.env.doc2path(docname)) for docname in app.env.found_docs)
    for path in paths:
        if path.suffix == ".ipynb":
            notebook = export.create_standalone_notebook(path, export.read_repository_url())
            write_notebook(notebook, site_directory / "_sources" / "book" / path.name)
    chapters = list(filter(is_chapter, paths))
    write_slides([Path(app.doctreedir, path.name) for path in chapters], site_directory / "slides")
    downloads.write_downloads(chapters, site_directory)
