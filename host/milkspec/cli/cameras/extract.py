"""Turn photos, cubes or micrographs into a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from cyclopts import App, Group, Parameter

from milkspec.cli.options.spelling import DECIMAL_MARKS
from milkspec.imaging.captures import Progress
from milkspec.imaging.labels import Labelling
from milkspec.imaging.table import FeatureTable
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import progress, say
from milkspec_models.extras import require_extra

extract = App(name="extract", help=__doc__)

Files = list[Path]
Pair = tuple[float, float]
Method = TypeVar("Method")


@Parameter(name="*", group=Group("Labels and groups"))
@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """
    Parameters
    ----------
    labels
        A table whose `file` column names each image or its folder. The other columns are labels.
    sheet
        The sheet of that workbook to read.
    decimal
        Its decimal mark, if 1.234 or 1,234 could be read two ways.
    folders
        What the folders above each image stand for, such as cultivar/sugar_pct or 'D{syrup_pct}'.
    group
        The label whose images stay on one side of every split; repeat to combine several.
    """

    labels: Path | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    folders: str | None = None
    group: tuple[str, ...] = ()


@extract.command
def photo(
    files: Files,
    /,
    *,
    border: int = 150,
    disc: int = 140,
    patches: int = 0,
    patch_size: int = 30,
    seed: int = 20260721,
    options: LabelOptions = LabelOptions(),
) -> None:
    """Write 102 colour descriptors of each photo, as CSV.

    Args:
        files: JPEG, PNG, TIFF or BMP files, or folders of them.
        border: The width of the edge to leave out, in pixels.
        disc: The radius of the central disc to leave out, in pixels.
        patches: Describe this many random patches of each photo instead of the whole.
        patch_size: The side of a patch, in pixels.
        seed: The same seed gives the same patches.
    """
    require_extra("imaging", "Reading images")

    from milkspec.imaging.photos import PhotoMethod, extract_photos

    _write(extract_photos, files, PhotoMethod(border, disc, patches, patch_size, seed), options)


@extract.command
def cube(
    files: Files,
    /,
    *,
    white: Path | None = None,
    dark: Path | None = None,
    spot: Pair = (0.5, 0.5),
    angle: float = 0.2,
    margin: float = 0.1,
    grid: int = 1,
    smooth: int = 1,
    unit_length: Annotated[bool, Parameter(negative="--no-unit-length")] = True,
    range: Pair = (190, 2600),
    options: LabelOptions = LabelOptions(),
) -> None:
    """Write the mean spectra of the sample in each hyperspectral cube, as CSV.

    Args:
        files: ENVI headers (.hdr), or folders of them.
        white: The white reference. By default any `WHITEREF_NAME.hdr` beside `NAME.hdr`.
        dark: The dark reference. By default any `DARKREF_NAME.hdr` beside `NAME.hdr`.
        spot: A point on the sample, as shares of the way across and down.
        angle: Pixels within this spectral angle of the spot are sample, in radians.
        margin: The share to trim from each side of the sample's bounding box.
        grid: Divide what is left into this many rows and columns of cells.
        smooth: Average this many neighbouring bands.
        unit_length: Scale each spectrum to length 1.
        range: The shortest and the longest wavelength to use, in nm.
    """
    require_extra("imaging", "Reading images")

    from milkspec.imaging.cubes import CubeMethod, extract_cubes

    method = CubeMethod(white, dark, spot, angle, margin, grid, smooth, unit_length, range)
    _write(extract_cubes, files, method, options)


@extract.command
def texture(
    files: Files,
    /,
    *,
    crop: int = 1400,
    edges: Annotated[bool, Parameter(negative="--no-edges")] = True,
    sigma: float = 1.0,
    distance: int = 1,
    direction: tuple[int, ...] = (0, 45, 90, 135),
    rotations: bool = False,
    options: LabelOptions = LabelOptions(),
) -> None:
    """Write six co-occurrence (GLCM) features of each micrograph, as CSV.

    Args:
        files: JPEG, PNG, TIFF or BMP files, or folders of them.
        crop: The side of the central square, in pixels. A smaller image gives its largest.
        edges: Describe the Canny edges, or else the grey levels.
        sigma: The blur before edges are found, in pixels.
        distance: How far apart the pixels of a pair are.
        direction: The direction of the pairs in degrees; repeat to average several.
        rotations: Add rows for each image turned by 90, 180 and 270 degrees.
    """
    require_extra("imaging", "Reading images")

    from milkspec.imaging.textures import TextureMethod, extract_textures

    method = TextureMethod(crop, edges, sigma, distance, direction, rotations)
    _write(extract_textures, files, method, options)


def _write(
    front_end: Callable[[Sequence[Path], Method, Labelling, Progress], FeatureTable],
    files: Sequence[Path],
    method: Method,
    options: LabelOptions,
) -> None:
    mark = DECIMAL_MARKS.get(options.decimal)
    labelling = Labelling(options.labels, options.sheet, mark, options.folders, options.group)
    with progress("Measuring") as advance:
        table = front_end(files, method, labelling, advance)
    write_csv(table.header, table.rows)
    for note in table.notes:
        say(note)
