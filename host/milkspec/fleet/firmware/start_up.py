"""Has the bundled firmware drop the code that only its start needs, to give the heap back.

Most classes are made once, so most of that code is their `__init__`.
"""

import ast
from collections.abc import Iterable


def forget_start_up(tree: ast.Module) -> None:
    """The main loop must be the last statement of the function `run`."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    run = functions.pop("run")
    del functions["main"]
    # By the name whose call runs them.
    runs_once: dict[str, ast.stmt] = dict(functions)
    runs_later: list[ast.AST] = [run.body[-1]]
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef):
            for member in statement.body:
                if isinstance(member, ast.FunctionDef) and member.name == "__init__":
                    runs_once[statement.name] = member
                else:
                    runs_later.append(member)
        elif not isinstance(statement, ast.FunctionDef):
            runs_later.append(statement)

    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for function in (run, *runs_once.values()):
        runs_later += _left_for_later(function, called)
    while runs_later:
        for node in ast.walk(runs_later.pop()):
            if isinstance(node, ast.Name) and node.id in runs_once:
                runs_later.append(runs_once.pop(node.id))

    # After `del`, MicroPython's table of a class's members still holds the function.
    freed = (
        f"globals()[{name!r}]" if name in functions else f"{name}.__init__" for name in runs_once
    )
    run.body[-1:-1] = ast.parse(f"{' = '.join(freed)} = None").body


def _left_for_later(function: ast.stmt, called: set[ast.expr]) -> Iterable[ast.AST]:
    """Its inner functions, and the names that it passes on instead of calling."""
    for node in ast.walk(function):
        is_inner = isinstance(node, ast.Lambda | ast.FunctionDef | ast.GeneratorExp)
        if (is_inner and node is not function) or (
            isinstance(node, ast.Name) and node not in called
        ):
            yield node
