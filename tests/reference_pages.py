"""The pages of the manual that are made from the code. `make docs` writes them."""

import inspect
from collections import Counter

import docstring_parser

import milkspec
from milkspec.cli.app import build_app
from milkspec.cli.catalogue import GROUPS
from tests.support import ROOT

MIN_COMMANDS_TO_SHARE = 3  # an option of this many commands is described only once
PUBLIC = {
    "read_table": (),
    "train": (),
    "load": (),
    "Model": ("predict", "save"),
    "Dataset": (),
    "SpectralRegressor": ("fit", "predict"),
    "SpectralClassifier": ("fit", "predict", "decision_function"),
    "MilkspecError": (),
}


def pages():
    return {
        ROOT / "docs/reference/commands.md": joined(commands_page()),
        ROOT / "docs/reference/python-api.md": joined(python_page()),
    }


def joined(paragraphs):
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def one_line(text):
    return " ".join((text or "").split())


def prose_of(docstring):
    return map(one_line, (docstring.description or "").split("\n\n"))


def commands_page():
    app = build_app()
    groups = {
        title: dict(pair for command in group for pair in leaves(command.name, app[command.name]))
        for title, group in GROUPS.items()
    }
    options = {
        name: options_of(command, app.default_parameter)
        for group in groups.values()
        for name, command in group.items()
    }
    shared = shared_options(options.values())

    yield "# Commands"
    yield "`make docs` writes this page from the code. `milkspec COMMAND --help` says the same."
    yield "The options that several commands share are described [at the end](#shared-options)."
    for title, group in groups.items():
        yield f"## {title}"
        for name, command in group.items():
            yield f"### milkspec {name}"
            yield from prose_of(docstring_parser.parse(command.default_command.__doc__))
            yield bullets(option for option in options[name].items() if option not in shared)
            if names := [option[0] for option in options[name].items() if option in shared]:
                yield f"[Also](#shared-options): `{' '.join(names)}`"
    yield "## Shared options"
    yield bullets(shared)


def shared_options(commands):
    """Those that many commands have, each name with its commonest meaning."""
    counts = Counter(option for options in commands for option in options.items())
    commonest = {}
    for (name, text), count in counts.most_common():
        if count >= MIN_COMMANDS_TO_SHARE and name.startswith("--"):
            commonest.setdefault(name, text)
    return sorted(commonest.items())


def leaves(name, command):
    """The command itself, or else each of its subcommands."""
    if command.default_command:
        return [(name, command)]
    return [(f"{name} {word}", command[word]) for word in command if not word.startswith("-")]


def options_of(command, defaults):
    arguments = command.assemble_argument_collection(
        default_parameter=defaults, parse_docstring=True
    )
    return {name_of(argument): help_of(argument) for argument in arguments if argument.show}


def name_of(argument):
    if argument.index is not None:  # it can be given by its place
        return argument.name.removeprefix("--").upper()
    return " or ".join([argument.name, *argument.negatives])


def help_of(argument):
    words, default = [one_line(argument.parameter.help)], argument.field_info.default
    if choices := argument.get_choices():
        words.append(f"Choices: {', '.join(choices)}.")
    if argument.required:
        words.append("Required.")
    elif default and default is not inspect.Parameter.empty:
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        words.append(f"Default: {'on' if default is True else shown}.")
    return " ".join(words)


def bullets(pairs):
    return "\n".join(f"- `{name}`: {one_line(text)}" for name, text in pairs)


def python_page():
    assert PUBLIC.keys() == set(milkspec.__all__)
    yield "# Python API"
    yield "`make docs` writes this page from the code. [Python](python.md) has examples."
    for name, methods in PUBLIC.items():
        thing = getattr(milkspec, name)
        yield from described(f"## milkspec.{name}", thing)
        for method in methods:
            yield from described(f"### {name}.{method}", getattr(thing, method))


def described(heading, thing):
    docstring = docstring_parser.parse(inspect.getdoc(thing))
    yield heading
    if docstring.params:
        yield f"`{thing.__name__}{signature_of(thing)}`"
    yield from prose_of(docstring)
    yield bullets((parameter.arg_name, parameter.description) for parameter in docstring.params)
    if docstring.returns:
        yield f"**Returns:** {one_line(docstring.returns.description)}"
    for error in docstring.raises:
        yield f"**Raises** `{error.type_name}`: {one_line(error.description)}"


def signature_of(function):
    """Without annotations, or defaults whose text is an address in memory."""
    return inspect.Signature(
        parameter.replace(
            annotation=parameter.empty,
            default=None if inspect.isfunction(parameter.default) else parameter.default,
        )
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    )


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
