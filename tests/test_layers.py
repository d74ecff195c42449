"""Packages import only from those before them, no files import each other, and one file chooses the method."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src/rcnn"
TOOLS = (
    "choices compiled errors files parallel progress start_up tensor_file outputs digests definitions sources"
)
LAYERS = """store boxes params graph data proposals networks training warped shared methods evaluation report detector
    pipeline studies explore cli"""
ORDER = [*TOOLS.split(), *LAYERS.split()]
FILES = {
    path.relative_to(PACKAGE).with_suffix("").as_posix().replace("/", "."): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(module):
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return {name.removeprefix("rcnn.") for name in names if name.startswith("rcnn.")} & FILES.keys()


def package(module):
    return module.partition(".")[0]


def test_imports_go_one_way():
    pairs = [(module, other) for module in FILES for other in imports(module)]
    assert [pair for pair in pairs if ORDER.index(package(pair[1])) > ORDER.index(package(pair[0]))] == []
    assert [pair for pair in pairs if set(map(package, pair)) == {"warped", "shared"}] == []
    TopologicalSorter({module: imports(module) for module in FILES}).prepare()  # raises on a cycle


def test_only_one_file_asks_for_the_method():
    asking = re.compile(r"(params|features)\.regions\b(?![\"=:])|[=!]= \"(warp|shared)\"")
    outside = [module for module in FILES if package(module) not in ("warped", "shared")]
    assert [module for module in outside if asking.search(FILES[module].read_text())] == ["methods"]
