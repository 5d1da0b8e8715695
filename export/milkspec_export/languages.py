"""m2cgen's interpreters, extended to write the function bodies of an `Assembly`."""

import json
from collections.abc import Sequence
from typing import Any

from m2cgen import interpreters

from milkspec_export.assembler import Call, Statement
from milkspec_export.terms import Name


class _ByIdentity:
    """A cache keyed by identity. m2cgen's own hashes whole subtrees, in quadratic time."""

    def __init__(self) -> None:
        self._kept: dict[int, Any] = {}

    def __contains__(self, expression: Any) -> bool:
        return id(expression) in self._kept

    def __getitem__(self, expression: Any) -> Any:
        return self._kept[id(expression)]

    def __setitem__(self, expression: Any, kept: Any) -> None:
        self._kept[id(expression)] = kept


class Language:
    """A mixin for m2cgen's interpreters. The language's template has the rest of the file."""

    template: str
    choice = "({test} ? {then} : {otherwise})"
    call = "{call};"
    number = "{!r}"

    _cg: Any
    _do_interpret: Any

    @staticmethod
    def text(words: str) -> str:
        """A string literal in ASCII, in which nothing that a user typed can become code."""
        raise NotImplementedError

    def function_body(self, statements: Sequence[Statement]) -> str:
        self._begin()
        for statement in statements:
            code = self._do_interpret(statement.expression)
            if statement.number is None:
                self._cg.add_code_line(self.call.format(call=code))
            else:
                self._cg.add_var_assignment(f"v[{statement.number}]", code, 1)
        return str(self._cg.finalize_and_get_generated_code().rstrip())

    def formula_body(self, expression: Any) -> str:
        self._begin()
        self._cg.add_return_statement(self._do_interpret(expression))
        return str(self._cg.finalize_and_get_generated_code().rstrip())

    def interpret_if_expr(self, expression: Any, **_: Any) -> str:
        """As an expression, a tree is a third as long as in m2cgen's indented blocks."""
        return self.choice.format(
            test=self._do_interpret(expression.test),
            then=self._do_interpret(expression.body),
            otherwise=self._do_interpret(expression.orelse),
        )

    def interpret_num_val(self, expression: Any, **_: Any) -> str:
        return self.number.format(expression.value)

    def interpret_name(self, expression: Name, **_: Any) -> str:
        return expression.name

    def interpret_call(self, expression: Call, **_: Any) -> str:
        return str(self._cg.function_invocation(expression.helper, "v", *expression.arguments))

    def _begin(self) -> None:
        self._feature_array_name = "v"
        self._cached_expr_results = _ByIdentity()
        self._cg.reset_state()
        self._cg.increase_indent()


class Python(Language, interpreters.PythonInterpreter):  # type: ignore[misc]
    template = "python.jinja"
    choice = "({then} if {test} else {otherwise})"
    call = "{call}"

    @staticmethod
    def text(words: str) -> str:
        return ascii(words)


class C(Language, interpreters.CInterpreter):  # type: ignore[misc]
    template = "c.jinja"

    @staticmethod
    def text(words: str) -> str:
        escaped = (chr(byte) if _is_plain(byte) else f"\\{byte:03o}" for byte in words.encode())
        return f'"{"".join(escaped)}"'


class JavaScript(Language, interpreters.JavascriptInterpreter):  # type: ignore[misc]
    template = "javascript.jinja"

    @staticmethod
    def text(words: str) -> str:
        return json.dumps(words).replace("<", "\\u003c")  # the file may end up in a <script>


class Rust(Language, interpreters.RustInterpreter):  # type: ignore[misc]
    template = "rust.jinja"
    choice = "(if {test} {{ {then} }} else {{ {otherwise} }})"
    number = "{!r}_f64"

    @staticmethod
    def text(words: str) -> str:
        escaped = (sign if _is_plain(ord(sign)) else f"\\u{{{ord(sign):x}}}" for sign in words)
        return f'"{"".join(escaped)}"'


def _is_plain(code: int) -> bool:
    return 32 <= code < 127 and chr(code) not in '"\\?'  # two question marks start a C trigraph


LANGUAGES: dict[str, type[Language]] = {
    "python": Python,
    "c": C,
    "javascript": JavaScript,
    "rust": Rust,
}
