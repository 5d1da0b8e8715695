import subprocess
import sys

import pytest

from milkspec.cli import main
from milkspec.cli.app import build_app
from milkspec.cli.catalogue import COMMANDS, GROUPS, WEEKLY

SLOW_TO_IMPORT = {"sklearn", "scipy", "xgboost", "matplotlib", "pandas", "jax", "distributed"}
# Their work is statistics throughout.
MAY_IMPORT_THEM = ("adjust", "compare", "transfer")


def imported_by(code):
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def importing(*names):
    return "\n".join(f"import milkspec.cli.{COMMANDS[name].module}" for name in names)


def test_the_help_and_a_mistyped_command_import_no_command():
    imported = imported_by(
        "from milkspec.cli import main; main(['--help']); main(['help']); main(['pusj'])"
    )
    assert not imported & {"numpy", "sqlalchemy", "milkspec.cli.heads"}


def test_commands_import_the_slow_libraries_only_when_they_use_them():
    assert not imported_by(importing(*COMMANDS.keys() - MAY_IMPORT_THEM)) & SLOW_TO_IMPORT


@pytest.mark.parametrize(
    ("commands", "needless"),
    [
        ("measure reference status limits", {"numpy", "sqlalchemy", "pydantic"}),
        ("predict simulate export", {"sqlalchemy", "pydantic", "paho"}),
        ("inspect push", {"sqlalchemy", "pydantic"}),
        ("records summary correct suppliers backup", {"numpy"}),
    ],
)
def test_a_command_starts_without_the_large_libraries_that_it_does_not_need(commands, needless):
    assert not imported_by(importing(*commands.split())) & needless


def test_the_help_opens_with_the_week_and_names_every_command_on_one_screen(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main(["--help"]) == 0
    shown = capsys.readouterr().out
    week, others = shown.split("Other commands:")
    assert [line.split()[0] for line in week.splitlines() if line[:1] == " "] == list(WEEKLY)
    assert set(others.replace(",", " ").split()) >= COMMANDS.keys() - WEEKLY
    assert len(shown.splitlines()) <= 30


def test_the_whole_list_gives_each_command_a_line(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main(["help"]) == 0
    lines = [
        line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines() if line[:1] == " "
    ]
    app = build_app()
    assert lines == [[name, app[name].help.splitlines()[0]] for name in COMMANDS]
    assert len(COMMANDS) == sum(map(len, GROUPS.values()))


@pytest.mark.parametrize("arguments", [["head", "--help"], ["help", "head"], ["-h", "head"]])
def test_a_commands_help_says_more_than_its_summary(capsys, arguments):
    assert main(arguments) == 0
    shown = capsys.readouterr().out
    assert "*white" in shown
    assert "default: False" not in shown


def test_every_option_is_explained_and_each_port_says_which_kind_it_is():
    app = build_app()
    for name in COMMANDS.keys() - {"extract"}:
        for option in app[name].assemble_argument_collection(parse_docstring=True):
            if option.show and not option.children:
                assert option.parameter.help, (name, option.name)
            if "--port" in option.names:
                assert any(kind in option.parameter.help for kind in ("TCP port", "serial port"))


def test_a_mistyped_command_gets_a_suggestion(capsys):
    assert main(["pusj"]) == 2
    assert "Did you mean `push`?" in capsys.readouterr().err
