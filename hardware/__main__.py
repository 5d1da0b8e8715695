"""`python -m hardware`"""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from hardware.dimensions import Dimensions
from hardware.printing import on_the_bed, stl
from hardware.wiring import wiring_svg
from milkspec.fleet.enrolment import DEFAULTS, HOLDER
from milkspec.output.terminal import say
from milkspec_head.errors import MilkspecError

app = App(name="python -m hardware", version_flags=())
_STANDARD = Dimensions()


@app.default
def build(
    *,
    out: Path = Path("build/holder"),
    size: Annotated[Dimensions, Parameter(name="*")] = _STANDARD,
) -> None:
    """Write the holder's STL files, each oriented for printing.

    Args:
        out: The folder for them.
    """
    revision = HOLDER if size.has_standard_optics else "custom"
    out.mkdir(parents=True, exist_ok=True)
    for name, part in on_the_bed(size).items():
        path = out / f"{revision}-{name}.stl"
        path.write_bytes(stl(part))
        print(path)
    if revision != HOLDER:
        say(f"Models for holder {HOLDER} do not fit this one: enrol its heads with --holder NAME.")


@app.command
def draw(*, out: Path = Path(__file__).parent / "drawings") -> None:
    """Redraw the pictures of the README.

    Args:
        out: The folder for them.
    """
    from hardware.pictures import draw_exploded, draw_sections

    out.mkdir(parents=True, exist_ok=True)
    for board in DEFAULTS:
        (out / f"wiring-{board}.svg").write_text(wiring_svg(board), encoding="utf-8")
    draw_exploded(_STANDARD, out / "exploded.png")
    draw_sections(_STANDARD, out / "sections.png")
    print(out)


if __name__ == "__main__":
    try:
        app()
    except (MilkspecError, OSError) as error:
        sys.exit(str(error))
