"""A rehearsal: adding an emulated head, giving it weeks of deliveries, and removing it all."""

from fastapi import APIRouter, Response

from milkspec.calibration.discard import discard_rehearsal
from milkspec.console.local_heads import EMULATED
from milkspec.console.pages.head_setup import admit, can_rehearse, let_go
from milkspec.console.rendering import NeedsPassword, TheBackground, TheConsole, go_to
from milkspec.console.steps import head_without_past
from milkspec.emulated_head.history import measure_past, screen_past
from milkspec.emulated_head.suppliers import ROUND
from milkspec_head.errors import MilkspecError

router = APIRouter(prefix="/setup", dependencies=[NeedsPassword])
_NAME = "rehearsal"


@router.post("/rehearse")
def add_emulated_head(console: TheConsole, background: TheBackground) -> Response:
    if not can_rehearse(console, background):
        raise MilkspecError("This console has real heads or readings, so it cannot rehearse.")
    number = len(console.home.heads()) + 1
    while (name := _NAME + f"-{number}" * (number > 1)) in console.home.heads():
        number += 1
    admit(console.home, background, name, "pi")
    background.local_heads.put(name, EMULATED)
    return go_to(f"/setup/heads/{name}")


@router.post("/simulate-deliveries")
def simulate_deliveries(console: TheConsole, background: TheBackground) -> Response:
    if head := head_without_past(console, background):  # a form that is sent twice adds nothing
        with background.local_heads.switched_off(head):
            last = measure_past(console.home, head, ROUND)
        screen_past(console.home, console.store, console.shifts, last)
    return go_to("/suppliers")


@router.post("/end-rehearsal")
def end_rehearsal(console: TheConsole, background: TheBackground) -> Response:
    if not (emulated := background.local_heads.emulated()):
        raise MilkspecError("The rehearsal has ended already.")
    background.trainer.stop()
    for head in emulated:
        let_go(console, background, head)
    discard_rehearsal(console.home, console.store, emulated)
    return go_to("/setup")
