"""The command line's spelling of the parameters that the library's advice names."""

import shlex
from typing import Literal

# The parameters whose option has another name.
FLAGS = {"targets": "target", "features": "feature", "kind": "inputs", "meanings": "column"}
FLAGS |= {"contaminations": "contamination"}
DECIMAL_MARKS: dict[str | None, Literal[".", ","]] = {"point": ".", "comma": ","}


def as_flag(name: str, value: object) -> str:
    flag = "--" + FLAGS.get(name, name).replace("_", "-")
    if value is None or value is True:
        return flag
    if isinstance(value, dict):
        value = [f"{key}={meaning}" for key, meaning in value.items()]
    elif name == "decimal":
        value = next(word for word, mark in DECIMAL_MARKS.items() if mark == value)
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(str(each))}" for each in values)
