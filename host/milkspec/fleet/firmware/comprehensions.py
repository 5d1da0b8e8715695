"""Rewrites comprehensions as loops.

MicroPython compiles each one to a function, which permanently takes about 100 bytes of heap. The
loop must go before its statement, so a comprehension is moved only if the statement would evaluate
it first anyway.
"""

import ast
from collections.abc import Iterator
from itertools import count

# They use up a generator at once, so a list serves as well.
_CONSUMERS = {"bytes", "join", "max", "min", "sorted", "sum", "tuple"}


def unroll_comprehensions(tree: ast.Module) -> None:
    unroller = _Unroller()
    for statement in tree.body:
        for member in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
            if isinstance(member, ast.FunctionDef):
                unroller.visit(member)
    ast.fix_missing_locations(tree)


class _Unroller(ast.NodeTransformer):
    def __init__(self) -> None:
        self._names = (f"_local{number}" for number in count())

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        match node:
            case ast.If(test=value) | ast.For(iter=value):
                pass
            case ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.Return(value=value):
                pass
            case _:
                return node
        found = _first_comprehension(value)
        if found is None or any(isinstance(inner, ast.Lambda) for inner in ast.walk(found)):
            return node
        result = next(self._names)
        loop = _as_loop(found, result, self._names)
        _Replacer(found, ast.Name(result)).visit(node)
        return [*loop, node]


class _Replacer(ast.NodeTransformer):
    def __init__(self, old: ast.expr, new: ast.expr) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)


_Comprehension = ast.ListComp | ast.DictComp | ast.GeneratorExp


def _first_comprehension(node: ast.expr | None) -> _Comprehension | None:
    match node:
        case ast.ListComp() | ast.DictComp():
            return node
        case ast.Call(
            ast.Name(name) | ast.Attribute(ast.Name() | ast.Constant(), name), [first, *_]
        ):
            if isinstance(first, ast.GeneratorExp) and name in _CONSUMERS:
                return first
            return _first_comprehension(first)
        case ast.BinOp(left=first) | ast.Compare(left=first) | ast.Tuple([first, *_]):
            return _first_comprehension(first)
    return None


def _as_loop(node: _Comprehension, result: str, names: Iterator[str]) -> list[ast.stmt]:
    # Its variables get new names, or they would overwrite the function's own.
    targets = [inner for loop in node.generators for inner in ast.walk(loop.target)]
    renamed = {target.id: next(names) for target in targets if isinstance(target, ast.Name)}
    outside = list(ast.walk(node.generators[0].iter))
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name) and inner.id in renamed and inner not in outside:
            inner.id = renamed[inner.id]

    body: ast.stmt
    if isinstance(node, ast.DictComp):
        empty = "{}"
        body = ast.Assign([ast.Subscript(ast.Name(result), node.key)], node.value)
    else:
        empty = "[]"
        body = ast.Expr(ast.Call(ast.Attribute(ast.Name(result), "append"), [node.elt], []))
    for loop in reversed(node.generators):
        for condition in reversed(loop.ifs):
            body = ast.If(condition, [body], [])
        body = ast.For(loop.target, loop.iter, [body], [])
    return [*ast.parse(f"{result} = {empty}").body, body]
