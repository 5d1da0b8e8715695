"""Joins the head's modules into one, which takes far less of a board's heap and flash.

On MicroPython every module, import and named constant costs a table entry for as long as the
firmware runs, and every file costs a 4 kB block. So constants are inlined, and code that the entry
point cannot reach is left out. This relies on the head's coding style: a module holds only
definitions, and a private member is used only in its own module.
"""

import ast
import builtins
from collections.abc import Collection
from itertools import product
from pathlib import Path
from string import ascii_letters

import milkspec_head

_PACKAGE = milkspec_head.__name__
_ROOT = Path(milkspec_head.__file__).parent.parent
SHORT_NAMES = [
    "_" + "".join(letters) for n in (1, 2) for letters in product(ascii_letters, repeat=n)
]

Symbol = tuple[str, str]  # a module, and a name in it


def bundle(
    *entries: Symbol, left_out: Collection[str] = (), on_demand: Collection[str] = ()
) -> ast.Module:
    """A module that defines the entries. It must not use the modules that are `left_out`.

    It imports each `on_demand` module, by its `short_name`, when it first uses it.
    """
    bundler = _Bundler(left_out, on_demand)
    for entry in entries:
        bundler.resolve(entry)
    return ast.Module([*bundler.imports.values(), *bundler.statements], [])


def short_name(module: str) -> str:
    return module.rpartition(".")[2]


class _Module:
    """Where each of a module's global names comes from."""

    def __init__(self, name: str) -> None:
        tree = ast.parse(_path_of(name).read_text(encoding="utf-8"))
        self.definitions: dict[str, ast.stmt] = {}
        self.borrowed: dict[str, Symbol] = {}
        self.foreign: dict[str, ast.stmt] = {}
        self.private_names: dict[str, str] = {}
        for statement in tree.body:
            match statement:
                case ast.FunctionDef(name=defined) | ast.ClassDef(name=defined):
                    self.definitions[defined] = statement
                case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                    self.definitions |= dict.fromkeys(_stored_in(target), statement)
                case ast.Import(names=[alias]):
                    self.foreign[alias.asname or alias.name] = statement
                case ast.ImportFrom(module=str(source), names=aliases):
                    for alias in aliases:
                        self._add_import(source, alias)
                case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING"), orelse=[]):
                    pass
                case _:
                    raise NotImplementedError(f"{name}, line {statement.lineno}: not a definition")

    def _add_import(self, source: str, alias: ast.alias) -> None:
        if source.startswith(_PACKAGE):
            self.borrowed[alias.asname or alias.name] = (source, alias.name)
        else:
            self.foreign[alias.asname or alias.name] = ast.ImportFrom(source, [alias], 0)


class _Bundler:
    def __init__(self, left_out: Collection[str], on_demand: Collection[str]) -> None:
        self.imports: dict[str, ast.stmt] = {}
        self.statements: list[ast.stmt] = []
        self._left_out = left_out
        self._on_demand = on_demand
        self._modules: dict[str, _Module] = {}
        self._resolved: dict[Symbol, ast.expr] = {}
        self._taken = set(dir(builtins))

    def module(self, name: str) -> _Module:
        if name not in self._modules:
            self._modules[name] = _Module(name)
        return self._modules[name]

    def resolve(self, symbol: Symbol) -> ast.expr:
        """The expression for a global in the bundle. Its definition is added after its needs."""
        source, name = symbol
        if source in self._left_out:
            return ast.Constant(None)
        if source in self._on_demand:
            return ast.parse(f"__import__({short_name(source)!r}).{name}", mode="eval").body
        module = self.module(source)
        if name in module.borrowed:
            return self.resolve(module.borrowed[name])
        if name in module.foreign:
            imported = module.foreign[name]
            if name in self._taken or ast.dump(self.imports.setdefault(name, imported)) != ast.dump(
                imported
            ):
                raise NotImplementedError(
                    f"{source} imports {name}, which means something else too"
                )
        if name not in module.definitions:
            return ast.Name(name)
        if symbol not in self._resolved:
            self._define(source, module.definitions[name])
        return self._resolved[symbol]

    def _define(self, source: str, statement: ast.stmt) -> None:
        definitions = self.module(source).definitions
        names = [name for name, other in definitions.items() if other is statement]
        if values := _plain_values(statement, names):
            self._resolved |= {(source, name): ast.Constant(values[name]) for name in names}
            return
        for name in names:
            unique = name
            while unique in self._taken or unique in self.imports:
                unique += "_"
            self._taken.add(unique)
            self._resolved[source, name] = ast.Name(unique)
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                statement.name = unique
        self.statements.append(_Rewriter(self, source).visit(statement))


class _Rewriter(ast.NodeTransformer):
    """Points one definition's globals at the joined module's, and shortens private members."""

    def __init__(self, bundler: _Bundler, source: str) -> None:
        self._bundler = bundler
        self._source = source
        self._module = bundler.module(source)
        self._locals: frozenset[str] = frozenset()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if node.id in self._locals else self._global((self._source, node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id not in self._locals:
            inner = ".".join(self._module.borrowed.get(node.value.id, ("", "")))
            if inner.startswith(_PACKAGE) and _path_of(inner).exists():
                return self._global((inner, node.attr))
        node.attr = self._shorten(node.attr)
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        # A type may exist only for the type checker, and MicroPython ignores them all.
        node.annotation = ast.Constant(None)
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.bases = [self.visit(base) for base in node.bases]
        for member in node.body:
            if isinstance(member, ast.FunctionDef):
                member.name = self._shorten(member.name)
                self.visit(member)
            elif isinstance(member, ast.Assign):
                member.value = self.visit(member.value)
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        outer = self._locals
        self._locals = (
            outer | _stored_in(node) | {a.arg for a in ast.walk(node) if isinstance(a, ast.arg)}
        )
        self.generic_visit(node)
        self._locals = outer
        return node

    visit_Lambda = visit_FunctionDef  # noqa: N815

    def _global(self, symbol: Symbol) -> ast.expr:
        resolved = self._bundler.resolve(symbol)
        if isinstance(resolved, ast.Name) and resolved.id in self._locals:
            raise NotImplementedError(f"In {self._source} a local would hide {'.'.join(symbol)}")
        return resolved

    def _shorten(self, name: str) -> str:
        """Modules then share a few names for their private members, and a name is stored once."""
        if not name.startswith("_") or name.startswith("__"):
            return name
        known = self._module.private_names
        return known.setdefault(name, SHORT_NAMES[len(known)])


def _path_of(module: str) -> Path:
    return _ROOT.joinpath(*module.split(".")).with_suffix(".py")


def _stored_in(node: ast.AST) -> set[str]:
    names = [inner for inner in ast.walk(node) if isinstance(inner, ast.Name)]
    caught = {inner.name for inner in ast.walk(node) if isinstance(inner, ast.ExceptHandler)}
    nested = {n.name for n in ast.walk(node) if isinstance(n, ast.FunctionDef) and n is not node}
    stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return stored | nested | {name for name in caught if name}


def _plain_values(statement: ast.stmt, names: list[str]) -> dict[str, int | str]:
    """The values, if the statement only names whole numbers or texts."""
    if not isinstance(statement, ast.Assign):
        return {}
    if any(isinstance(n, ast.Name) and n.id != "range" for n in ast.walk(statement.value)):
        return {}
    values: dict[str, int | str] = {}
    exec(ast.unparse(statement), {}, values)
    return values if all(type(values[name]) in (int, str) for name in names) else {}
