"""The rules of docs/architecture.md that a change can break without failing another test."""

import ast
import pkgutil
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED_MODULES = {"validation", "parallel", "runtime", "embedding", "v_cycle"}


def find_imported_modules(subpackage):
    """Return the top-level names of lotkit that the modules of ``subpackage`` import."""
    names = set()
    for path in (ROOT / "lotkit" / subpackage).rglob("*.py"):
        package = ".".join(path.relative_to(ROOT).parts[:-1])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names |= {f"{module}.{alias.name}" for alias in node.names}
    return {name.split(".")[1] for name in names if name.startswith("lotkit.")}


@pytest.mark.parametrize(
    ("subpackage", "dependencies"), [("stats", ()), ("image", ()), ("surface", ("stats",))]
)
def test_numerical_subpackages_import_only_lower_layers(subpackage, dependencies):
    assert find_imported_modules(subpackage) - SHARED_MODULES == {subpackage, *dependencies}


def test_released_names_are_importable():
    names = (ROOT / "tests/released_names.txt").read_text(encoding="utf-8").split()
    assert "lotkit.transport" in names
    for name in names:
        assert pkgutil.resolve_name(name) is not None, name
