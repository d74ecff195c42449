"""Which source files a stage depends on, found by following its imports."""

import ast
from pathlib import Path

from rcnn.pipeline.digests import Memo, digest

PACKAGE = Path(__file__).parents[1]
# These cannot change a result. Of the schema, the values count, and keys hold those.
NEUTRAL = {"errors.py", "files.py", "progress.py", "params/block.py", "params/schema.py"}
TEMPLATES = ("*.html", "*.jinja", "*.css")  # belong to every module of their folder


class Sources:
    def __init__(self, memo: Memo) -> None:
        patterns = ("*.py", *TEMPLATES)
        names = sorted(
            path.relative_to(PACKAGE).as_posix() for pattern in patterns for path in PACKAGE.rglob(pattern)
        )
        self.digests = memo.files(PACKAGE, (name for name in names if "/." not in f"/{name}"))
        self.imports = memo.remember("imports", self.digests, lambda _: dict(map(self._read, self.digests)))

    def files(self, stage: str) -> list[str]:
        """Relative to the package. The pipeline's own machinery is left out: it moves results but makes none."""
        found, waiting = set(), [f"pipeline/stages/{stage}.py"]
        while waiting:
            name = waiting.pop()
            machinery = name.startswith("pipeline/") and not name.startswith("pipeline/stages/")
            if name not in found and name not in NEUTRAL and not machinery:
                found.add(name)
                waiting += self.imports[name]
        return sorted(found)

    def digest(self, stage: str) -> str:
        return digest({name: self.digests[name] for name in self.files(stage)})

    def _read(self, name: str) -> tuple[str, list[str]]:
        if not name.endswith(".py"):
            return name, []
        try:
            tree = ast.parse((PACKAGE / name).read_bytes())
        except SyntaxError:  # reported when a stage imports the file
            return name, []
        modules = [module for node in ast.walk(tree) for module in _imported(node, name)]
        files = [
            f"{module.removeprefix('rcnn.').replace('.', '/')}.py"
            for module in modules
            if module.startswith("rcnn.")
        ]
        folder = Path(name).parent
        templates = [
            other
            for other in self.digests
            if not other.endswith(".py") and Path(other).is_relative_to(folder)
        ]
        return name, sorted({*files, *(templates if folder.name else ())} & self.digests.keys())


def _imported(node: ast.AST, importer: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    package = ["rcnn", *importer.split("/")][: -node.level] if node.level else []
    module = ".".join([*package, *filter(None, [node.module])])
    return [module, *(f"{module}.{alias.name}" for alias in node.names)]
