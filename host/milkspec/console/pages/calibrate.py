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
from milkspec.console.centre import Centre
from milkspec.console.downloads import Ending, download
from milkspec.console.pages.intake import chosen_head
from milkspec.console.rendering import TheBackground, TheCentre, go_to, render
from milkspec.fleet.limits import milk_kinds
from milkspec.fleet.model_store import MAX_NAME_CHARACTERS, ModelStore, checked_name
from milkspec.records.tables import Table
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES

router = APIRouter(prefix="/calibrate")
Field = Annotated[str, Form()]


@router.get("")
def calibrate(
    request: Request, centre: TheCentre, background: TheBackground, head: str = ""
) -> Response:
    heads = centre.home.heads()
    chosen = chosen_head(request, centre, heads, head)
    return render(
        request,
        "calibrate.html",
        heads=heads,
        head=chosen,
        progress=calibration_progress(centre.store, chosen),
        default_milks=DEFAULT_MILKS,
        default_cans=DEFAULT_CANS,
        most_milks=MAX_MILKS,
        name=f"{date.today():%B %Y}",
        longest=MAX_NAME_CHARACTERS,
        **_training(centre, background),
    )


@router.post("/plan")
def plan(centre: TheCentre, milks: Annotated[int, Form()], head: Field = "") -> Response:
    """`milks` is the new total, so a form that is sent twice adds nothing more."""
    extend_plan(centre.store, milks)
    return go_to("/calibrate", head=head)


@router.get("/labels")
def labels(request: Request, centre: TheCentre) -> Response:
    progress = calibration_progress(centre.store, None)
    return render(request, "calibrate_labels.html", progress=progress, milks=set(progress.milks))


@router.get("/bottles.{ending}")
def list_for_the_lab(centre: TheCentre, ending: Ending) -> Response:
    """With empty columns, so that the lab can fill it in and send it back."""
    bottles = calibration_progress(centre.store, None).bottles_left
    rows = ([bottle, *[None] * len(MILK_TARGET_NAMES)] for bottle in bottles)
    table = Table(("sample_id", *MILK_TARGET_NAMES), rows)
    return download(centre.home, table, "bottles-for-the-lab", ending)


@router.get("/pour")
def pour(
    request: Request,
    centre: TheCentre,
    head: str = "",
    tube: str = "",
    after: str = "",
    drifted: bool = False,
) -> Response:
    """The `tube` that is named, or else the next that is still to be read `after` another."""
    chosen = chosen_head(request, centre, centre.home.heads(), head)
    progress = calibration_progress(centre.store, chosen)
    if not (chosen and progress.plan):
        return go_to("/calibrate")
    left = {each.sample_id for each in progress.tubes_left}
    mix = progress.mix_named(tube) or progress.next_mix(after)
    return render(
        request,
        "calibrate_pour.html",
        head=chosen,
        screen=centre.screen(chosen),
        progress=progress,
        mix=mix,
        family=[other for other in progress.plan if mix and other.milk == mix.milk],
        left=left,
        again=bool(mix and mix.sample_id not in left),
        drifted=drifted,
        kinds=milk_kinds(centre.home),
        last_read=after if progress.mix_named(after) and after not in left else None,
    )


@router.get("/pour/{head}/progress")
def pour_progress(request: Request, centre: TheCentre, head: str) -> Response:
    progress = calibration_progress(centre.store, centre.home.choose_head(head))
    return render(request, "calibrate_progress.html", progress=progress)


@router.post("/pour/{head}/read")
def read_tube(
    centre: TheCentre,
    head: str,
    sample_id: Field,
    again: Annotated[bool, Form()] = False,
    milk: Field = "",
) -> Response:
    tubes = tubes_to_read(centre.store, centre.home.choose_head(head), [sample_id], again=again)
    if sample_id not in (tube.sample_id for tube in tubes):
        raise MilkspecError(f"{sample_id} has been read already: reload this page to go on.")
    with acting_on(centre, head) as remote:
        try:
            Scanner(centre.home, centre.store, remote).read(sample_id, milk or None)
        except WhiteNeededError:
            return go_to("/calibrate/pour", head=head, tube=sample_id, drifted=True)
    return go_to("/calibrate/pour", head=head, after=sample_id)


@router.post("/pour/{head}/rest")
def read_the_rest(centre: TheCentre, head: str) -> Response:
    with acting_on(centre, head) as remote:
        scanner = Scanner(centre.home, centre.store, remote)
        if not scanner.status()["simulated"]:
            raise MilkspecError("Only an emulated head can fill its own tubes.")
        for tube in tubes_to_read(centre.store, head):
            if scanner.needs_white():
                remote.read_white()
            scanner.read(tube.sample_id)
        remote.read_white()  # so that the first delivery of the rehearsal has no warning
    return go_to("/calibrate/pour", head=head)


@router.post("/pour/{head}/white")
def read_white(centre: TheCentre, head: str, tube: Field = "") -> Response:
    with acting_on(centre, head) as remote:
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
def training(request: Request, centre: TheCentre, background: TheBackground) -> Response:
    return render(request, "calibrate_training.html", **_training(centre, background))


def _training(centre: Centre, background: Background) -> dict[str, object]:
    last = background.trainer.last
    entry = ModelStore(centre.home).find(last.model_id) if last and last.model_id else None
    return {"training": last, "trained": entry if entry and not entry.removed else None}
