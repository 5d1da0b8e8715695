"""The option that names the home, for the many commands that have it."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

HomePath = Annotated[
    Path | None,
    Parameter(
        help="The folder with your heads' keys, models and records. By default $MILKSPEC_HOME, "
        "or one in your user data."
    ),
]
