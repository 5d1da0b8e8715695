import subprocess
import sys

from milkspec.cli.app import COMMANDS, main

SLOW_TO_IMPORT = {"sklearn", "scipy", "xgboost", "matplotlib", "pandas", "jax", "distributed"}
# Their work is statistics throughout.
MAY_IMPORT_THEM = ("adjust", "compare", "transfer")


def imported_by(*modules):
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_imports_no_command():
    assert not imported_by("milkspec.cli") & {"numpy", "sqlalchemy", "milkspec.cli.heads"}


def test_commands_import_the_slow_libraries_only_when_they_use_them():
    modules = [
        f"milkspec.cli.{folder}.{name.replace('-', '_')}"
        for folder in COMMANDS
        for name in COMMANDS[folder]
        if name not in MAY_IMPORT_THEM
    ]
    assert not imported_by(*modules) & SLOW_TO_IMPORT


def test_a_commands_help_says_more_than_its_summary(capsys):
    assert main(["head", "--help"]) == 0
    assert "*white" in capsys.readouterr().out


def test_predicting_needs_no_database_or_network():
    assert not imported_by("milkspec.cli.research.predict") & {"sqlalchemy", "pydantic", "paho"}
