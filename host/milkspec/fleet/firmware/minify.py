"""Minifies the bundled firmware, to save the heap that MicroPython uses for names and text."""

import ast
import builtins
import keyword
import zlib

_CALLED_BY_NAME = {"main", "run", "is_ip", "add_similarities"}  # from outside the module
_WINDOW_BITS = 10
_MIN_SENTENCE_CHARACTERS = 20
_READER = """
def sentence(number):
    import deflate, io
    stream = deflate.DeflateIO(io.BytesIO({packed!r}), deflate.RAW, {bits})
    for _ in range(number):
        stream.readline()
    return stream.readline()[:-1].decode()
"""


def number_parameters(tree: ast.Module) -> None:
    """Rename parameters to numbers unless a call uses them as keywords: each name costs heap."""
    keywords = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    for statement in tree.body:
        for function in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
            if isinstance(function, ast.FunctionDef):
                _number_parameters(function, keywords | {"self"})


def _number_parameters(function: ast.FunctionDef, kept: set[str | None]) -> None:
    names = [node.arg for node in ast.walk(function) if isinstance(node, ast.arg)]
    numbered = {name: f"_{i}" for i, name in enumerate(dict.fromkeys(names)) if name not in kept}
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.arg = numbered.get(node.arg, node.arg)
        elif isinstance(node, ast.Name):
            node.id = numbered.get(node.id, node.id)


def intern_words(tree: ast.Module) -> None:
    """Intern string constants: a string that is also a name is stored once, with no object.

    Those words can then be reused as the names of the module's functions and values.
    """
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    words = sorted(
        text
        for text in texts
        if isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)
    )
    _rename_globals(tree, words)
    mentions = "".join(f" _.{word};" for word in words)
    tree.body += ast.parse(f"def never_called(_):{mentions}\ndel never_called").body


def _rename_globals(tree: ast.Module, words: list[str]) -> None:
    """Classes keep their names, which an error shows. A board prints no traceback."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    local = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    names = [function.name for function in functions]
    for statement in tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            names += [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
    # A function inside another, or a caught error, is a local that no `Name` need have stored.
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler | ast.FunctionDef) and node not in functions:
            local.add(node.name or "")
    taken = local | set(names) | {use.id for use in uses} | set(dir(builtins))
    spare = (word for word in words if word not in taken)
    renamed = dict(zip((n for n in names if n not in local | _CALLED_BY_NAME), spare, strict=False))
    for function in functions:
        function.name = renamed.get(function.name, function.name)
    for use in uses:
        use.id = renamed.get(use.id, use.id)


def compress_sentences(tree: ast.Module) -> None:
    """Compress the messages in functions, and decompress each only when it is needed."""
    sentences = _Sentences()
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            sentences.visit(statement)
    text = "".join(sentence + "\n" for sentence in sentences.numbers)
    packed = zlib.compress(text.encode(), 9, -_WINDOW_BITS)
    tree.body[:0] = ast.parse(_READER.format(packed=packed, bits=_WINDOW_BITS)).body


class _Sentences(ast.NodeTransformer):
    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return node if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        text = node.value
        if not isinstance(text, str) or len(text) < _MIN_SENTENCE_CHARACTERS or "\n" in text:
            return node
        number = self.numbers.setdefault(text, len(self.numbers))
        return ast.Call(ast.Name("sentence"), [ast.Constant(number)], [])

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        if any(
            isinstance(part, ast.FormattedValue) and part.conversion != -1 for part in node.values
        ):
            return node
        template, values = "", []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                spec = ast.unparse(part.format_spec)[2:-1] if part.format_spec else ""
                template += "{:" + spec + "}" if spec else "{}"
                values.append(part.value)
            else:
                template += ast.literal_eval(part).replace("{", "{{").replace("}", "}}")
        return ast.Call(ast.Attribute(self.visit(ast.Constant(template)), "format"), values, [])
