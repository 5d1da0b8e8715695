"""Every command, and where it is. Nothing here imports one, so that the help starts at once."""

import ast
from importlib.resources import files
from typing import NamedTuple


class Command(NamedTuple):
    name: str
    module: str
    """Under `milkspec.cli`. The command is the function of its own name there."""

    @property
    def function(self) -> str:
        return self.name.replace("-", "_")

    @property
    def import_path(self) -> str:
        return f"{__package__}.{self.module}:{self.function}"

    @property
    def summary(self) -> str:
        """Its docstring's first line, or the module's for a command that has subcommands."""
        source = files(__package__).joinpath(f"{self.module.replace('.', '/')}.py")
        module = ast.parse(source.read_bytes())
        functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        docstring = ast.get_docstring(functions.get(self.function, module)) or ""
        return docstring.partition("\n")[0]


def _folder(folder: str, /, **modules: str) -> list[Command]:
    return [
        Command(name, f"{folder}.{module}")
        for module, names in modules.items()
        for name in names.split()
    ]


GROUPS = {
    "Try it": _folder("simulation", demo="demo", simulate="simulate", lab="simulate-lab"),
    "Heads": _folder(
        "heads",
        enrolment="enrol retire",
        head="head",
        status="status",
        measuring="reference measure",
        limits="limits",
        models="push rollback",
        doctor="doctor",
    ),
    "Calibration": _folder(
        "calibration",
        plan="plan table",
        scan="scan",
        lab="lab",
        train="train inspect",
        compare="compare",
    ),
    "Quality": _folder(
        "quality",
        checks="check clear-hold",
        quality="quality",
        suggest="suggest",
        adjustments="adjust transfer",
        screen="screen",
    ),
    "Records": _folder(
        "records",
        serving="serve collect",
        reading="records summary",
        audit="audit",
        editing="correct suppliers",
        backup="backup restore",
    ),
    "MQTT": _folder("network", brokers="broker mosquitto bridge", messages="watch schema"),
    "Research": _folder(
        "research",
        predict="predict",
        explain="explain",
        export="export",
        study="study bands repeatability",
    ),
    "Cameras": _folder("cameras", extract="extract", simulate_images="simulate-images"),
}
COMMANDS = {command.name: command for group in GROUPS.values() for command in group}
# In the order of the work: each shift first, then each week.
WEEKLY = (
    *("serve", "status", "reference", "check", "measure", "correct", "summary"),
    *("suggest", "lab", "quality", "backup"),
)
