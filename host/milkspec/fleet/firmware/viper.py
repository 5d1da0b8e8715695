"""The head's hottest loop as source for viper, MicroPython's compiler to machine code.

The board compiles it when it starts, so one firmware serves every processor. A MicroPython that has
no viper runs the same loop as bytecode.
"""

import ast

from milkspec.fleet.firmware.bundler import SHORT_NAMES, bundle
from milkspec_head.fixed_point import add_similarities

MODULE = "native"


def viper_source() -> str:
    tree = bundle((add_similarities.__module__, add_similarities.__name__))
    [function] = (node for node in tree.body if isinstance(node, ast.FunctionDef))
    function.decorator_list = [ast.Attribute(ast.Name("micropython"), "viper")]
    del function.body[0]  # its docstring
    # Each new name would stay in the board's heap, and the firmware has these short ones already.
    short = dict(zip(add_similarities.__code__.co_varnames, SHORT_NAMES, strict=False))
    for node in ast.walk(function):
        if isinstance(node, ast.Name):
            node.id = short.get(node.id, node.id)
    for parameter in function.args.args:
        is_number = add_similarities.__annotations__[parameter.arg] is int
        parameter.annotation = ast.Name("int" if is_number else "ptr32")
        parameter.arg = short[parameter.arg]
    return ast.unparse(tree) + "\n"


def prefer_viper(firmware: ast.Module) -> None:
    replacement = f"from {MODULE} import {add_similarities.__name__}"
    firmware.body += ast.parse(f"try:\n {replacement}\nexcept SyntaxError:\n pass").body
