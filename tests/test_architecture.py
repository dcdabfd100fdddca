"""Imports run one way, in the order that docs/architecture.md gives."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"


def imports():
    """Each module, and the modules that it imports anywhere in its text."""
    files = {".".join(p.relative_to(SOURCE).with_suffix("").parts): p for p in SOURCE.rglob("*.py")}
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    return {
        name: {
            module if (module := f"{node.module}.{alias.name}") in files else node.module
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("leanplex")
            for alias in node.names
        }
        for name, path in files.items()
    }


def test_a_package_imports_only_those_below_it():
    table = re.findall(r"^\| (`.+?) \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    layers = {name: row for row, names in enumerate(table) for name in re.findall(r"`(\w+)", names)}
    upwards = [
        (module, imported)
        for module, all_imported in imports().items()
        for imported in all_imported
        if "." in module
        for own, other in [(module.split(".")[1], imported.split(".")[1])]
        if own != other and layers[own] >= layers[other]
    ]
    assert upwards == []


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(imports()).static_order())) > 100
