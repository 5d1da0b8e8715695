"""Programs that pip cannot install: taken from PATH, or else from conda-forge into a cache."""

import asyncio
import logging
import shutil
from pathlib import Path

from platformdirs import user_cache_path

from milkspec_head.errors import MilkspecError

log = logging.getLogger(__name__)


def find_program(name: str, package: str | None = None) -> Path:
    """The path of `name`, which conda-forge has in `package` (by default of the same name)."""
    package = package or name
    prefix = _prefix(package)
    found = shutil.which(name) or _installed(name, prefix)
    if found is None:
        log.warning("Installing %s from conda-forge into %s", package, prefix)
        asyncio.run(_install(package, prefix))
        found = _installed(name, prefix)
    if found is None:
        raise MilkspecError(
            f"conda-forge's {package} has no {name}: install it and put it on PATH."
        )
    return Path(found)


def needs_installing(name: str) -> bool:
    return not (shutil.which(name) or _installed(name, _prefix(name)))


def _prefix(package: str) -> Path:
    return user_cache_path("milkspec") / package


def _installed(name: str, prefix: Path) -> str | None:
    return shutil.which(name, path=prefix / "bin") or shutil.which(name, path=prefix / "sbin")


async def _install(package: str, prefix: Path) -> None:
    import rattler

    try:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors have no common root
        raise MilkspecError(
            f"Could not install {package} from conda-forge ({error}): "
            "install it yourself and put it on PATH."
        ) from error
