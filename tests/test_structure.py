"""Which modules may import which."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(file.relative_to(ROOT / folder).with_suffix("").parts).removesuffix(".__init__"): file
    for folder in ("client", "model", "service")
    for file in (ROOT / folder).glob("siren_*/**/*.py")
}


def imported_by(module):
    """Also inside functions and for type checking. A package's own name is not counted."""
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {member if member in FILES else node.module for member in members}
    return names


IMPORTS = {module: imported_by(module) for module in FILES}


def test_there_is_no_import_circle():
    assert "siren_service.cli" in IMPORTS["siren_service.__main__"]
    TopologicalSorter(IMPORTS).prepare()  # raises a CycleError that names the modules


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("siren_model", {"siren_service", "siren_client", "sqlalchemy", "psycopg", "fastapi"}),
        ("siren_client", {"siren_service", "siren_model", "numpy"}),
    ],
)
def test_a_package_knows_nothing_of_those_above_it(package, forbidden):
    used = {name for module in FILES if module.startswith(package) for name in IMPORTS[module]}
    assert not forbidden & {name.partition(".")[0] for name in used}


def libraries_loaded_by(modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_workers_and_commands_import_no_torch():
    service = [m for m in FILES if m.startswith("siren_service") and not m.endswith("__main__")]
    loaded = libraries_loaded_by([*service, "siren_model.notebook"])
    assert "faiss" in loaded
    assert "torch" not in loaded
    lazily = {name for module in service for name in IMPORTS[module]}
    assert not [name for name in lazily if name.startswith(("torch", "siren_model.training"))]


def test_the_trainer_imports_no_faiss():
    loaded = libraries_loaded_by(m for m in FILES if m.startswith("siren_model.training"))
    assert "torch" in loaded
    assert "faiss" not in loaded
