"""One source file, taken apart into its definitions and the names that each of them uses."""

import ast
from collections import defaultdict
from typing import TypedDict

from rcnn.digests import digest

ON_IMPORT = ""  # the name of all that a file does besides defining things


class Definition(TypedDict):
    digest: str  # of its code, without comments, docstrings, formatting and functions' annotations
    names: list[str]
    attributes: list[str]
    choice: str | None  # its key, for an entry in a table of `Choices`


class Module(TypedDict):
    definitions: dict[str, list[Definition]]
    imports: dict[str, list[str]]  # name -> the dotted names that it is bound to
    eager: list[str]  # what importing the file imports
    assigned: list[str]
    decorated: list[tuple[str, str]]  # a definition, and a name in its decorators


def read_module(source: bytes, package: str) -> Module:
    """`package` is where the file's relative imports start."""
    module = Module(
        definitions=defaultdict(list), imports=defaultdict(list), eager=[], assigned=[], decorated=[]
    )
    tree = _Bare().visit(ast.parse(source))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, target in _bindings(node, package):
                module["imports"][name].append(target)
                module["eager"] += [target] if node in tree.body and not node.is_lazy else []
    for node in tree.body:
        match node:
            case ast.Import() | ast.ImportFrom():
                continue
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names = [node.name]
                module["decorated"] += [
                    (node.name, name) for each in node.decorator_list for name in _names(each)
                ]
            case ast.TypeAlias():
                names = [node.name.id]
            case ast.Assign(targets=[left]) | ast.AnnAssign(target=left) if _only_names(left):
                module["assigned"] += (names := _names(left))
            case _:
                names = [ON_IMPORT]
        for name in names:
            module["definitions"][name] += _parts(node)
    return module


class _Bare(ast.NodeTransformer):
    """Drops what never runs. The annotations in a class stay, since they make its fields."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)


def _parts(node: ast.stmt) -> list[Definition]:
    match node:
        case ast.AnnAssign(annotation=ast.Subscript(value=ast.Name("Choices")), value=ast.Dict() as table):
            return [
                _definition(entry, str(key.value) if isinstance(key, ast.Constant) else None)
                for key, entry in zip(table.keys, table.values, strict=True)
            ]
    return [_definition(node, None)]


def _definition(node: ast.AST, choice: str | None) -> Definition:
    attributes = sorted({each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)})
    read = sorted(
        {
            each.id
            for each in ast.walk(node)
            if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store)
        }
    )
    return Definition(digest=digest(ast.unparse(node)), names=read, attributes=attributes, choice=choice)


def _names(node: ast.AST) -> list[str]:
    return sorted({each.id for each in ast.walk(node) if isinstance(each, ast.Name)})


def _only_names(target: ast.expr) -> bool:
    return not any(isinstance(each, ast.Attribute | ast.Subscript) for each in ast.walk(target))


def _bindings(node: ast.Import | ast.ImportFrom, package: str) -> list[tuple[str, str]]:
    if isinstance(node, ast.Import):
        return [(alias.asname or alias.name.partition(".")[0], alias.name) for alias in node.names]
    start = [package.rsplit(".", node.level - 1)[0]] if node.level else []
    origin = ".".join(filter(None, [*start, node.module]))
    return [
        (ON_IMPORT, origin) if alias.name == "*" else (alias.asname or alias.name, f"{origin}.{alias.name}")
        for alias in node.names
    ]
