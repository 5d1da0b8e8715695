"""Simulated images to try `extract` on."""

from pathlib import Path
from typing import Literal

from milkspec.imaging.limits import check_option
from milkspec.output.terminal import say
from milkspec_head.errors import MilkspecError
from milkspec_models.extras import require_extra


def simulate_images(
    kind: Literal["photo", "cube", "texture"],
    folder: Path,
    /,
    *,
    replicates: int | None = None,
    seed: int = 0,
) -> None:
    """Write simulated images to try `extract` on.

    Args:
        kind: Photos of honey with syrup, cubes of jam with sugar, or micrographs of powders.
        folder: A new or empty folder.
        replicates: How many images of each preparation. By default 5, 2 and 20.
        seed: The same seed gives the same images.
    """
    require_extra("imaging", "Making images")

    from milkspec.imaging import simulated

    write, usual_replicates, labels = {
        "photo": (simulated.write_photos, 5, "syrup_pct"),
        "cube": (simulated.write_cubes, 2, "cultivar/sugar_pct"),
        "texture": (simulated.write_micrographs, 20, "powder"),
    }[kind]
    replicates = usual_replicates if replicates is None else replicates
    check_option("replicates", replicates, 1, 200)
    check_option("seed", seed, 0, 2**32 - 1)
    if folder.exists() and any(folder.iterdir()):
        raise MilkspecError(f"{folder} is not empty: keep simulated images in a folder apart.")
    count = len(list(write(folder, replicates, seed)))
    say(f"Wrote {count} simulated images to {folder}. Label them with --folders {labels}")
