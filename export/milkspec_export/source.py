"""A model as source code that needs nothing installed."""

import base64
import textwrap
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from milkspec_export.assembler import Assembly
from milkspec_export.languages import LANGUAGES
from milkspec_head.errors import MilkspecError
from milkspec_models.model import Model
from milkspec_models.model.file import model_id

_NUMBERS_PER_LINE = 8


def export_source(model: Model, language: str) -> str:
    """One ASCII file in one of `LANGUAGES`, features included."""
    if language not in LANGUAGES:
        raise MilkspecError(f"There is no export to {language}: choose {', '.join(LANGUAGES)}.")
    model.require_amounts()
    writer = LANGUAGES[language]()
    assembly = Assembly(model.program)
    templates = Environment(
        loader=PackageLoader("milkspec_export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"text": writer.text, "listed": _listed, "base64": _base64}
    return templates.get_template(writer.template).render(
        model_id=model_id(model),
        about=_about(model),
        kind=model.inputs.kind,
        inputs=[f"{nm:g}" for nm in model.inputs.wavelengths_nm] + list(model.inputs.features),
        targets=[target.name for target in model.targets],
        grades=[target.grade for target in model.targets],
        outputs=[int(number) for number in model.program.outputs],
        size=assembly.size,
        helpers=assembly.helpers,
        tables=assembly.tables,
        kernels={name: writer.formula_body(shape) for name, shape in assembly.kernels.items()},
        functions=[writer.function_body(statements) for statements in assembly.functions],
    )


def _about(model: Model) -> list[str]:
    """The opening comment. It holds no text from the user, so nothing can become code."""
    return textwrap.wrap(
        ("This model was trained on simulated samples. " if model.simulated else "")
        + "Give one number for each of the inputs named below, in that order. For each target, "
        "the outputs are its value and the low and high ends of its 90 % interval. The last "
        "output is the novelty. If it is above 1, the sample is unlike the training samples: "
        "do not trust its values. Do not trust a target whose grade is unusable.",
        width=92,
    )


def _listed(table: NDArray[Any]) -> str:
    numbers = list(map(repr, table.tolist()))
    starts = range(0, len(numbers), _NUMBERS_PER_LINE)
    return ",\n    ".join(", ".join(numbers[i : i + _NUMBERS_PER_LINE]) for i in starts)


def _base64(table: NDArray[Any]) -> str:
    return base64.b64encode(table.tobytes()).decode()
