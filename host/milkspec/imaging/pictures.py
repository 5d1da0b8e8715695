"""Reading photos and micrographs."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from milkspec.imaging.captures import check_alike
from milkspec.imaging.limits import MAX_PICTURE_BYTES, MAX_PIXELS, check_limit
from milkspec_head.errors import MilkspecError

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")
SIMULATED = "Simulated by milkspec"  # as a file's comment

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP")


def survey(paths: Sequence[Path]) -> list[bool]:
    """Check every header before any pixel is decoded. Returns which files are simulated."""
    sizes, simulated = [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our limit is lower
        for path in paths:
            with _opened(path) as image:
                # A camera held upright takes the same picture.
                sizes.append(f"is {max(image.size)} × {min(image.size)} pixels")
                simulated.append(image.info.get("comment") in (SIMULATED, SIMULATED.encode()))
    check_alike(paths, sizes)
    return simulated


def read_colour(path: Path) -> Image.Image:
    image = _decode(path)
    if image.mode not in ("RGB", "RGBA", "P"):
        raise MilkspecError(f"{path} is not an RGB photo: give the camera's own file.")
    return image if image.mode == "RGB" else image.convert("RGB")


def read_grey(path: Path) -> Image.Image:
    """Read as 8-bit grey. 16-bit files are scaled by their full range, so all are comparable."""
    image = _decode(path)
    if image.mode.startswith("I;16"):
        return image.convert("I").point(lambda level: level / 256).convert("L")
    if image.mode in ("I", "F", "LAB"):
        raise MilkspecError(f"{path} has no fixed grey scale: save it with 8 or 16 bits.")
    return image.convert("L")


def _decode(path: Path) -> Image.Image:
    with _opened(path) as image:
        image.load()
    if image.has_transparency_data and image.convert("RGBA").getchannel("A").histogram()[255] < (
        image.width * image.height
    ):
        raise MilkspecError(f"{path} has transparent pixels: give the camera's own file.")
    return image


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    check_limit(path, path.stat().st_size, MAX_PICTURE_BYTES, "bytes")
    with path.open("rb") as file:
        try:
            image = Image.open(file, formats=_FORMATS)
            check_limit(path, image.width * image.height, MAX_PIXELS, "pixels")
            yield image
        except Image.DecompressionBombError:
            check_limit(path, MAX_PIXELS + 1, MAX_PIXELS, "pixels")
        except (OSError, SyntaxError, ValueError, TypeError):  # Pillow's errors for a bad file
            raise MilkspecError(
                f"{path} is damaged, or is not a JPEG, PNG, TIFF or BMP image: copy it again, or "
                "leave it out."
            ) from None
