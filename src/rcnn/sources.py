"""The code that a function can run, found by following names from one definition to the next.

It errs towards too much: a class counts whole, and so does a module that is used as a value. It cannot follow
`import_module` or `eval`.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from rcnn.definitions import ON_IMPORT, Module, read_module
from rcnn.digests import Memo, digest
from rcnn.errors import RcnnError

PACKAGE = Path(__file__).parent
TEMPLATES = (".html", ".jinja", ".css")  # they count for every module in the folders above them
# What lies behind this file moves results but makes none: the store, the drivers and checked downloads.
EDGE = "rcnn.pipeline.context"


class Sources:
    def __init__(self, memo: Memo) -> None:
        self.memo, names = memo, []
        for folder, folders, files in PACKAGE.walk():
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            names += [(folder / name).relative_to(PACKAGE).as_posix() for name in files if name[0] != "."]
        self.files = memo.files(PACKAGE, sorted(names))
        self.python = {_module_name(file): file for file in self.files if file.endswith(".py")}

    def reached(self, roots: Sequence[str], choices: Collection[str]) -> dict[str, str]:
        """By file, a digest of the part that the dotted names in `roots` can run, given a run's `choices`."""

        def walk(_: object) -> dict[str, str]:
            parts = _Walk(self._modules, choices).parts(roots)
            found = {self.python[module]: digest(sorted(own)) for module, own in parts.items()}
            folders = tuple(f"{Path(file).parent}/" for file in found)
            templates = (file for file in self.files if file.endswith(TEMPLATES) and file.startswith(folders))
            return dict(sorted((found | {file: self.files[file] for file in templates}).items()))

        return self.memo.remember(f"code of {roots} with {choices}", self.files, walk)

    @cached_property
    def _modules(self) -> dict[str, Module]:
        def read(name: str, file: str) -> Module:
            package = name if file.endswith("__init__.py") else name.rpartition(".")[0]
            try:
                return read_module((PACKAGE / file).read_bytes(), package)
            except SyntaxError as error:
                raise RcnnError(f"{PACKAGE / file}, line {error.lineno}: {error.msg}") from None

        def refresh(previous: dict[str, Any] | None) -> dict[str, Any]:
            known = previous or {}
            return {
                name: known[name]
                if known.get(name, [""])[0] == self.files[file]
                else [self.files[file], read(name, file)]
                for name, file in self.python.items()
            }

        remembered = self.memo.remember(f"definitions by {self.files['definitions.py']}", self.files, refresh)
        return {name: module for name, (_, module) in remembered.items()}


class _Walk:
    def __init__(self, modules: dict[str, Module], choices: Collection[str]) -> None:
        self.modules, self.choices = modules, choices
        self.found: dict[str, set[str]] = defaultdict(set)
        self.seen: set[tuple[str, str]] = set()
        self.attributes: set[str] = set()
        self.chosen_modules: set[str] = set()
        every = [
            part for module in modules.values() for parts in module["definitions"].values() for part in parts
        ]
        self.used = {name for part in every for name in part["names"] + part["attributes"]}

    def parts(self, roots: Sequence[str]) -> dict[str, set[str]]:
        for root in roots:
            self._target(root)
        while waiting := self._asked_of_chosen_modules() - self.seen:
            for module, name in waiting:
                self._name(module, name)
        return self.found

    def _asked_of_chosen_modules(self) -> set[tuple[str, str]]:
        """Of a module in a table of choices, only the definitions that some reached code names count."""
        return {
            (module, name)
            for module in self.chosen_modules
            for name in self.attributes & self.modules[module]["definitions"].keys()
        }

    def _target(self, dotted: str, *, chosen: bool = False) -> None:
        module, _, name = dotted.rpartition(".")
        if dotted in self.modules and chosen:
            self.chosen_modules.add(dotted)
        elif dotted in self.modules:
            for each in (*self.modules[dotted]["definitions"], *self.modules[dotted]["imports"]):
                self._name(dotted, each)
        elif module in self.modules:
            self._name(module, name)

    def _name(self, module: str, name: str, *, chosen: bool = False) -> None:
        if (module, name) in self.seen:
            return
        self.seen.add((module, name))
        self._import(module)
        for target in self.modules[module]["imports"].get(name, []):
            self.found[module].add(f"{name} is {target}")
            if module != EDGE:
                self._target(target, chosen=chosen)
        for place, part in enumerate(self.modules[module]["definitions"].get(name, [])):
            if part["choice"] is None or part["choice"] in self.choices:
                self.found[module].add(f"{name} {part['choice'] or place} {part['digest']}")
                self.attributes.update(part["attributes"])
                for used in part["names"]:
                    self._name(module, used, chosen=part["choice"] is not None)

    def _import(self, name: str) -> None:
        """Importing a file runs its loose statements, and those of its package and of what it imports."""
        if name not in self.modules or (name, "import") in self.seen:
            return
        self.seen.add((name, "import"))
        module = self.modules[name]
        for other in [name] if name == EDGE else [name, *module["eager"]]:
            self._import(other)
            self._import(other.rpartition(".")[0])
        # An assignment that nothing reads, or a decorator of our own, may be there for what it does.
        unread = [each for each in module["assigned"] if each not in self.used and not each.startswith("__")]
        decorated = [each for each, decorator in module["decorated"] if self._is_ours(module, decorator)]
        for each in (ON_IMPORT, *unread, *decorated):
            self._name(name, each)

    def _is_ours(self, module: Module, name: str) -> bool:
        return name in module["definitions"] or any(
            each.startswith("rcnn.") for each in module["imports"].get(name, [])
        )


def _module_name(file: str) -> str:
    return f"rcnn/{file}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")
