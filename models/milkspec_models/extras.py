"""Whether an optional extra is installed, found without importing it."""

from importlib.util import find_spec

from milkspec_head.errors import MilkspecError

_MODULES = {
    "dask": ("distributed",),
    "deep": ("jax", "optax"),
    "imaging": ("PIL", "skimage", "spectral"),
    "postgres": ("psycopg",),
}


def require_extra(extra: str, needed_by: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise MilkspecError(
            f"{needed_by} needs extra libraries: run pip install '.[{extra}]' in milkspec's folder."
        )
