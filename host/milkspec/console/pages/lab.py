"""The lab's results: uploaded or typed, shown as they were understood, and then stored."""

import hashlib
import re
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from pydantic import BaseModel

from milkspec.calibration.headings import load_meanings, remember_meanings
from milkspec.calibration.lab_files import (
    LabFile,
    Matching,
    import_lab_file,
    known_ids,
    match_lab_file,
    read_lab_file,
)
from milkspec.calibration.lab_values import lab_values
from milkspec.calibration.progress import calibration_progress
from milkspec.calibration.suggestions import suggestions
from milkspec.console.guard import UPLOAD_LIMITS
from milkspec.console.lab_drafts import draft_file, keep_rows, keep_upload
from milkspec.console.rendering import TheConsole, TheForm, go_to, render
from milkspec.console.state import ConsoleState
from milkspec.console.steps import last_statuses
from milkspec.console.wording import MILK
from milkspec.emulated_head.lab import LAB_HEADER, simulated_lab_results
from milkspec.quality.enforcement import after_lab_results
from milkspec.records.standings import alerts_of, standings_of
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.options import options_spelled
from milkspec_models.tables.column_report import SAMPLE_ID, ColumnsError
from milkspec_models.tables.lab import parse_lab_value
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.targets import IGNORE

router = APIRouter(prefix="/calibrate/lab")
_TYPED = "typed in the console"
_MAX_TYPED = 9  # bottles on one page
_MIN_TYPED = 3
_MAX_SETTLED = 50
_MEANINGS = {of.name: of.label for of in MILK} | {SAMPLE_ID: "Bottle's label", IGNORE: "Not used"}


class Choices(BaseModel):
    """How to read a draft. Each `heading` has a `meaning`, which is empty if none was chosen."""

    sheet: str = ""
    decimal: Literal["", ".", ","] = ""
    heading: list[str] = []
    meaning: list[str] = []

    @property
    def meanings(self) -> dict[str, str]:
        pairs = zip(self.heading, self.meaning, strict=False)
        return {heading: meaning for heading, meaning in pairs if meaning}


class Confirmation(Choices):
    previewed: str
    replace: bool = False


@router.get("")
def lab(
    request: Request,
    console: TheConsole,
    alerted: Annotated[list[str], Query(default_factory=list)],
    stored: int = -1,
    edit: str = "",
) -> Response:
    """The suppliers in `alerted` were waiting for the lab before these results were `stored`."""
    progress, screens = calibration_progress(console.store, None), console.screens()
    typed = _read(console, edit, Choices()).samples if edit else {}
    bottles = list(dict.fromkeys([*typed, *progress.bottles_left]))[: max(_MAX_TYPED, len(typed))]
    return render(
        request,
        "lab.html",
        progress=progress,
        bottles=bottles + [""] * max(_MIN_TYPED - len(bottles), 1),
        layers=set(progress.bottles) - set(progress.milks),
        typed=typed,
        stored=stored,
        settled=[
            each
            for each in standings_of(console.store)
            if each.finding and each.supplier in alerted
        ],
        held=[screen.head for screen in screens if screen.status and screen.status["hold"]],
        has_model=any(screen.status and screen.status["model"] for screen in screens),
        is_rehearsing=_is_rehearsing(console),
        max_bytes=UPLOAD_LIMITS["/calibrate/lab/upload"],
    )


@router.post("/upload")
def upload(console: TheConsole, file: UploadFile) -> Response:
    return go_to(f"/calibrate/lab/{keep_upload(console.home, file.filename or '', file.file)}")


@router.post("/typed")
def type_in(console: TheConsole, form: TheForm) -> Response:
    rows = []
    for place, label in enumerate(str(bottle).strip() for bottle in form.getlist("bottle")):
        texts = {name: str(form.get(f"{place}.{name}", "")).strip() for name in MILK_TARGET_NAMES}
        if not any(texts.values()):
            continue
        if not label:
            raise MilkspecError("Some values have no label: type what is written on the bottle.")
        try:
            values = [text and parse_lab_value(name, text, [])[1] for name, text in texts.items()]
        except MilkspecError as error:
            raise MilkspecError(f"Check the values of {label}. {error}") from None
        rows.append([label, *values])
    if not rows:
        raise MilkspecError("Type at least one value.")
    draft = keep_rows(console.home, _TYPED, ("sample_id", *MILK_TARGET_NAMES), rows)
    return go_to(f"/calibrate/lab/{draft}")


@router.post("/simulated")
def simulate(console: TheConsole) -> Response:
    if not _is_rehearsing(console):
        raise MilkspecError("Only emulated heads have a simulated lab.")
    known = lab_values(console.store)
    found = simulated_lab_results(console.home, console.store, suggestions(console.store))
    if not (rows := [row for row in found if row[0] not in known]):
        raise MilkspecError("No bottle is waiting for the lab. Measure some milk first.")
    return go_to(f"/calibrate/lab/{keep_rows(console.home, 'simulated lab', LAB_HEADER, rows)}")


@router.get("/{draft}")
def preview(
    request: Request, console: TheConsole, draft: str, choices: Annotated[Choices, Query()]
) -> Response:
    name = draft_file(console.home, draft).name
    file, matching, column_report, mistake = None, None, None, None
    try:
        file = _read(console, draft, choices)
        column_report = file.column_report
        matching = match_lab_file(console.store, file)
    except MilkspecError as error:
        mistake = _for_the_page(str(error))
        column_report = error.column_report if isinstance(error, ColumnsError) else column_report
    return render(
        request,
        "lab_preview.html",
        draft=draft,
        name=name,
        is_typed=name == _TYPED,
        choices=choices,
        column_report=column_report,
        meanings=_MEANINGS,
        mistake=mistake,
        file=file,
        notes=list(map(_for_the_page, file.notes)) if file else [],
        matching=matching,
        previewed=matching and _digest(matching),
    )


@router.post("/{draft}")
def store(console: TheConsole, draft: str, given: Annotated[Confirmation, Form()]) -> Response:
    file = _read(console, draft, given)
    if _digest(match_lab_file(console.store, file)) != given.previewed:
        raise MilkspecError("Something has changed since this preview was made: reload the page.")
    alerted = [each.supplier for each in alerts_of(console.store) if each.wants_sample]
    with options_spelled(_on_the_page):
        imported = import_lab_file(console.store, file, given.replace)
    remember_meanings(console.home, given.meanings)
    after_lab_results(console.home, console.store, console.reach, console.shifts)
    return go_to("/calibrate/lab", stored=str(imported.stored), alerted=alerted[:_MAX_SETTLED])


def _is_rehearsing(console: ConsoleState) -> bool:
    statuses = last_statuses(console).values()
    return bool(statuses) and all(status and status["simulated"] for status in statuses)


def _read(console: ConsoleState, draft: str, choices: Choices) -> LabFile:
    path = draft_file(console.home, draft)
    meanings = load_meanings(console.home) | choices.meanings
    layout = Layout(choices.sheet or None, choices.decimal or None, meanings=meanings)
    with options_spelled(_on_the_page):
        return read_lab_file(path, (), layout, known_ids(console.store))


def _digest(matching: Matching) -> str:
    return hashlib.sha256(repr((matching.bottles, matching.conflicts)).encode()).hexdigest()


def _for_the_page(advice: str) -> str:
    """The lists offer every meaning, so the names that a command takes are left out."""
    return re.sub(r", where NAME is [\w, ]+", "", advice)


def _on_the_page(option: str, value: object) -> str:
    if option == "decimal":
        return f"“{'Comma' if value == ',' else 'Point'}” as the decimal mark below"
    places = {"sheet": "the sheet's name below", "replace": "a tick to replace them"}
    return places.get(option, "the lists below")
