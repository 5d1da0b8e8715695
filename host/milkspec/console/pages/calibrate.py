"""Calibrating: the plan, its pours one at a time, the labels, and training."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from milkspec.calibration.measuring import tubes_to_read
from milkspec.calibration.plan import DEFAULT_CANS, DEFAULT_MILKS, MAX_MILKS, extend_plan
from milkspec.calibration.progress import calibration_progress
from milkspec.calibration.scanning import Scanner, WhiteNeededError
from milkspec.console.acting import acting_on
from milkspec.console.background import Background
from milkspec.console.downloads import Ending, download
from milkspec.console.pages.intake import chosen_head
from milkspec.console.rendering import Field, TheBackground, TheConsole, Tick, go_to, render
from milkspec.console.state import ConsoleState
from milkspec.fleet.limits import milk_kinds
from milkspec.fleet.model_store import MAX_NAME_CHARACTERS, ModelStore, checked_name
from milkspec.output.spreadsheet import ExportTable
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES

router = APIRouter(prefix="/calibrate")


@router.get("")
def calibrate(
    request: Request, console: TheConsole, background: TheBackground, head: str = ""
) -> Response:
    heads = console.home.heads()
    chosen = chosen_head(request, console, heads, head)
    return render(
        request,
        "calibrate.html",
        heads=heads,
        head=chosen,
        progress=calibration_progress(console.store, chosen),
        default_milks=DEFAULT_MILKS,
        default_cans=DEFAULT_CANS,
        max_milks=MAX_MILKS,
        name=f"{date.today():%B %Y}",
        longest=MAX_NAME_CHARACTERS,
        **_training(console, background),
    )


@router.post("/plan")
def plan(console: TheConsole, milks: Annotated[int, Form()], head: Field = "") -> Response:
    """`milks` is the new total, so a form that is sent twice adds nothing more."""
    extend_plan(console.store, milks)
    return go_to("/calibrate", head=head)


@router.get("/labels")
def labels(request: Request, console: TheConsole) -> Response:
    progress = calibration_progress(console.store, None)
    return render(request, "calibrate_labels.html", progress=progress, milks=set(progress.milks))


@router.get("/bottles.{ending}")
def list_for_the_lab(console: TheConsole, ending: Ending) -> Response:
    """With empty columns, so that the lab can fill it in and send it back."""
    bottles = calibration_progress(console.store, None).bottles_left
    rows = ([bottle, *[None] * len(MILK_TARGET_NAMES)] for bottle in bottles)
    table = ExportTable(("sample_id", *MILK_TARGET_NAMES), rows)
    return download(console.home, table, "bottles-for-the-lab", ending)


@router.get("/pour")
def pour(
    request: Request,
    console: TheConsole,
    head: str = "",
    tube: str = "",
    after: str = "",
    drifted: bool = False,
) -> Response:
    """The `tube` that is named, or else the next that is still to be read `after` another."""
    chosen = chosen_head(request, console, console.home.heads(), head)
    progress = calibration_progress(console.store, chosen)
    if not (chosen and progress.plan):
        return go_to("/calibrate")
    left = {each.sample_id for each in progress.tubes_left}
    mix = progress.mix_named(tube) or progress.next_mix(after)
    return render(
        request,
        "calibrate_pour.html",
        head=chosen,
        screen=console.screen(chosen),
        progress=progress,
        mix=mix,
        family=[other for other in progress.plan if mix and other.milk == mix.milk],
        left=left,
        again=bool(mix and mix.sample_id not in left),
        drifted=drifted,
        kinds=milk_kinds(console.home),
        last_read=after if progress.mix_named(after) and after not in left else None,
    )


@router.get("/pour/{head}/progress")
def pour_progress(request: Request, console: TheConsole, head: str) -> Response:
    progress = calibration_progress(console.store, console.home.choose_head(head))
    return render(request, "calibrate_progress.html", progress=progress)


@router.post("/pour/{head}/read")
def read_tube(
    console: TheConsole,
    head: str,
    sample_id: Field,
    again: Tick = False,
    milk: Field = "",
) -> Response:
    tubes = tubes_to_read(console.store, console.home.choose_head(head), [sample_id], again=again)
    if sample_id not in (tube.sample_id for tube in tubes):
        raise MilkspecError(f"{sample_id} has been read already: reload this page to go on.")
    with acting_on(console, head) as remote:
        try:
            Scanner(console.home, console.store, remote).read(sample_id, milk or None)
        except WhiteNeededError:
            return go_to("/calibrate/pour", head=head, tube=sample_id, drifted=True)
    return go_to("/calibrate/pour", head=head, after=sample_id)


@router.post("/pour/{head}/rest")
def read_the_rest(console: TheConsole, head: str) -> Response:
    with acting_on(console, head) as remote:
        scanner = Scanner(console.home, console.store, remote)
        if not scanner.status()["simulated"]:
            raise MilkspecError("Only an emulated head can fill its own tubes.")
        for tube in tubes_to_read(console.store, head):
            if scanner.needs_white():
                remote.read_white()
            scanner.read(tube.sample_id)
        remote.read_white()  # so that the first delivery of the rehearsal has no warning
    return go_to("/calibrate/pour", head=head)


@router.post("/pour/{head}/white")
def read_white(console: TheConsole, head: str, tube: Field = "") -> Response:
    with acting_on(console, head) as remote:
        remote.read_white()
    return go_to("/calibrate/pour", head=head, tube=tube)


@router.post("/train")
def train(background: TheBackground, name: Field = "", head: Field = "") -> Response:
    background.trainer.start(checked_name(name))
    return go_to("/calibrate", head=head)


@router.post("/train/stop")
def stop_training(background: TheBackground) -> Response:
    background.trainer.stop()
    return go_to("/calibrate")


@router.get("/training")
def training(request: Request, console: TheConsole, background: TheBackground) -> Response:
    return render(request, "calibrate_training.html", **_training(console, background))


def _training(console: ConsoleState, background: Background) -> dict[str, object]:
    last = background.trainer.last
    entry = ModelStore(console.home).find(last.model_id) if last and last.model_id else None
    return {"training": last, "trained": entry if entry and not entry.removed else None}
