"""What may import what."""

import ast
import graphlib
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import gloredi

SOURCE = Path(__file__).parents[1] / "GloReDiSlicer"
ROOMS = ["runtime", "ct", "methods", "io", "pipeline", "training", "studies", "reading"]
"""Each may import only those before it and the loose modules. The interfaces may import any."""


def runtime_nodes(tree):
    """All but those that only a type checker sees."""
    yield tree
    if not (isinstance(tree, ast.If) and ast.unparse(tree.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(tree):
            yield from runtime_nodes(child)


@cache
def trees():
    files = {path.relative_to(SOURCE).with_suffix(""): path for path in SOURCE.rglob("*.py")}
    return {
        ".".join(name.parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
        for name, path in files.items()
    }


@cache
def imports():
    """What each module imports, at its top or inside a function, but for the standard library."""
    found = {module: set() for module in trees()}
    for module, names in found.items():
        for node in runtime_nodes(trees()[module]):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                names |= {name if name in found else node.module for name in inner}
        names -= {name for name in names if name.split(".")[0] in sys.stdlib_module_names}
    return found


def libraries_reached(*prefixes):
    reached, pending = set(), [module for module in imports() if module.startswith(prefixes)]
    while pending:
        reached.add(module := pending.pop())
        pending += imports().get(module, set()) - reached
    return {name.split(".")[0] for name in reached}


def test_no_module_imports_itself_by_way_of_others():
    order = list(graphlib.TopologicalSorter(imports()).static_order())
    assert order.index("gloredi.settings") < order.index("gloredi.pipeline")


def test_each_room_imports_only_those_below_it():
    def level(module):
        room = [*module.split("."), ""][1]
        if room in ("cli", "worker", "__main__"):
            return len(ROOMS)
        return ROOMS.index(room) if room in ROOMS else -1

    engine = {module: names for module, names in imports().items() if module.startswith("gloredi")}
    upwards = [(a, b) for a in engine for b in engine[a] if b in engine and level(b) > level(a)]
    assert upwards == []


def test_the_numeric_core_runs_on_a_bare_server():
    core = libraries_reached(
        "gloredi.ct", "gloredi.methods", "gloredi.training.loop", "gloredi.pipeline.engine"
    )
    assert core - {"filelock"} == {"gloredi", "numpy", "safetensors", "torch"}  # torch brings it


def test_the_engine_knows_nothing_of_slicer():
    assert not libraries_reached("gloredi") & {"slicer", "qt", "vtk", "ctk", "GloReDiSlicerLib"}


def test_few_modules_lie_loose():
    assert len(list((SOURCE / "gloredi").glob("[!_]*.py"))) <= 8


def test_only_the_command_line_spells_out_a_flag():
    """Other messages must name the remedy of whichever interface is in use."""
    spelled = [
        (module, node.exc.lineno)
        for module, tree in trees().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Raise) and node.exc and not module.startswith("gloredi.cli")
        if re.search(r"\s--[a-z]", text := ast.unparse(node.exc)) and "by_interface" not in text
    ]
    assert spelled == []


def test_the_catalogues_and_the_help_need_no_torch():
    program = (
        "import sys, gloredi; from gloredi.cli.main import build_parser; build_parser(); "
        "from gloredi.methods.catalogue import methods; methods(); "
        "from gloredi import Settings, Volume, read_volume, write_result; "
        "print('torch' in sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": str(SOURCE)}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.split() == ["False"]


def test_the_public_names_are_those_of_their_homes():
    for name in gloredi.__all__:
        value = getattr(gloredi, name)
        assert getattr(sys.modules[value.__module__], name) is value
    with pytest.raises(AttributeError):
        gloredi.proces  # noqa: B018
