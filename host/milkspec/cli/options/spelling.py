"""The command line's spelling of the parameters that the library's advice names."""

import shlex

# The parameters whose option has another name.
FLAGS = {"targets": "target", "features": "feature", "kind": "inputs", "meanings": "column"}
FLAGS |= {"contaminations": "contamination", "cheaper": "bands"}
_DECIMAL_MARKS: dict[object, str] = {".": "point", ",": "comma"}


def as_flag(name: str, value: object) -> str:
    flag = "--" + FLAGS.get(name, name).replace("_", "-")
    if value is None or value is True:
        return flag
    if isinstance(value, dict):
        value = [f"{key}={meaning}" for key, meaning in value.items()]
    elif name == "decimal":
        value = _DECIMAL_MARKS[value]
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(str(each))}" for each in values)
