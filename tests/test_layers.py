"""Packages import only from those before them."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src/rcnn"
ORDER = [
    *(
        "compiled",
        "errors",
        "files",
        "parallel",
        "progress",
        "start_up",
        "tensor_file",
        "outputs",
        "boxes",
        "params",
        "data",
        "proposals",
    ),
    *("features", "training", "detector", "evaluation", "report", "pipeline", "studies", "explore", "cli"),
]


def test_imports_go_one_way():
    backwards = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = ORDER.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            imported = [name.split(".")[1] for name in names if name.startswith("rcnn.")]
            backwards += [f"{path.name} imports {name}" for name in imported if ORDER.index(name) > own]
    assert backwards == []
