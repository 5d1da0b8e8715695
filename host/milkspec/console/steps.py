"""What is needed next, on the way from an empty home to a calibrated head."""

from dataclasses import dataclass

from milkspec.calibration.progress import calibration_progress
from milkspec.console.background import Background
from milkspec.console.state import ConsoleState
from milkspec.console.wording import counted
from milkspec.emulated_head.suppliers import Suppliers
from milkspec.fleet.deployment import refusal_of
from milkspec.fleet.limits_form import limits_are_checked
from milkspec.fleet.model_store import ModelStore, pushed_model
from milkspec.fleet.results import Status
from milkspec_head.errors import MilkspecError

Statuses = dict[str, Status | None]


@dataclass(frozen=True)
class Step:
    title: str
    url: str
    is_done: bool = False


def last_statuses(console: ConsoleState) -> Statuses:
    """Of every enrolled head: as it is now, or else as it was last heard."""
    statuses = {screen.head: screen.status for screen in console.screens()}
    if not all(statuses.values()):
        for head in console.store.heads():
            if head.verified and head.name in statuses and not statuses[head.name]:
                # What was heard before it was enrolled is of an earlier head or key.
                enrolled_s = console.home.settings_of(head.name)["enrolled_unix_s"]
                statuses[head.name] = head.status if head.heard.timestamp() >= enrolled_s else None
    return statuses


def setup_steps(console: ConsoleState, background: Background, has_password: bool) -> list[Step]:
    """For the head that has come furthest."""
    statuses = last_statuses(console)

    def has_reached(head: str) -> tuple[bool, bool, bool]:
        if (status := statuses.get(head)) is None:
            return False, False, False
        return status["model"] is not None, status["ageing_pct"] is not None, True

    head = max(statuses, key=has_reached, default="")
    has_model, has_white, is_installed = has_reached(head)
    page = f"/setup/heads/{head}"
    return [
        Step("Choose a password", "/password", has_password or bool(head)),
        Step("Add a head", "/setup/add-head", bool(head)),
        Step("Install the head", page, is_installed),
        Step("Read the white standard", page, has_white),
        Step("Check the limits", "/setup/limits", has_model or limits_are_checked(console.home)),
        _calibration_step(console, background, head)
        if has_white and not has_model
        else Step("Calibrate", "/calibrate", has_model),
    ]


def next_step(console: ConsoleState, background: Background, has_password: bool) -> Step | None:
    """None once a head has a model. That is found without the database, as every page asks."""
    screens = map(console.screen, console.home.heads())
    if any(screen.status and screen.status["model"] for screen in screens):
        return None
    try:
        steps = setup_steps(console, background, has_password)
    except MilkspecError:  # such as a database that is away, which pages report for themselves
        return None
    return next((step for step in steps if not step.is_done), None)


def head_without_past(console: ConsoleState, background: Background) -> str | None:
    """The calibrated head of a rehearsal that has had no simulated weeks of deliveries yet."""
    emulated = background.local_heads.emulated()
    if any(Suppliers(console.home, head).has_past for head in emulated):
        return None
    return next(
        (s.head for s in map(console.screen, emulated) if s.status and s.status["model"]), None
    )


def _calibration_step(console: ConsoleState, background: Background, head: str) -> Step:
    training = background.trainer.last
    if training and training.is_running:
        return Step("Wait for the training", "/calibrate")
    for newest in ModelStore(console.home).entries()[:1]:
        if not refusal_of(pushed_model(console.home, newest.id), console.home.settings_of(head)):
            return Step("Look at the model, and push it", f"/models/{newest.id}")
    progress = calibration_progress(console.store, head)
    if not progress.plan:
        return Step("Plan the calibration", "/calibrate")
    if progress.mixes_left:
        return Step("Pour and read the samples", f"/calibrate/pour?head={head}")
    if progress.cans_left:
        return Step(f"Measure {counted(progress.cans_left, 'more can')}", f"/intake?head={head}")
    if progress.bottles_left:
        return Step("Enter the lab's results", "/calibrate/lab")
    return Step("Train a model", "/calibrate")
