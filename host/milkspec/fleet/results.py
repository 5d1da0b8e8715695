"""A result and a status as the host accepts them. The published JSON Schema comes from here.

Both stay the dictionaries that the head signed: pydantic checks them, and mypy those who read them.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json
from typing_extensions import TypedDict  # pydantic cannot read the one in Python 3.11

from milkspec.fleet.home import HEAD_NAME
from milkspec_head.bands import BANDS
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import MAX_ID_CHARACTERS, MAX_LITRES
from milkspec_head.signing import Signer

MAX_RESULT_BYTES = 32_768


def _on_the_calendar(utc: str) -> str:
    datetime.fromisoformat(utc)
    return utc


_PRINTABLE = r"^[^\x00-\x1f\x7f-\x9f]*$"
Text = Annotated[str, Field(max_length=2000, pattern=_PRINTABLE)]
Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARACTERS, pattern=_PRINTABLE)]
Number = Annotated[int, Field(ge=1, lt=2**31)]
Utc = Annotated[
    str, Field(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$"), AfterValidator(_on_the_calendar)
]
HeadName = Annotated[str, Field(pattern=f"^{HEAD_NAME.pattern}$")]
Tally = Annotated[int, Field(ge=0, lt=2**31)]
Value = Annotated[float, Field(ge=-1e15, le=1e15)]  # so that no sum of them overflows
Litres = Annotated[float, Field(gt=0, le=MAX_LITRES)]
Verdict = Literal["pass", "retest", "send_to_lab"]
Count = Annotated[int, Field(ge=0, lt=65535)]
Frame = Annotated[list[Count], Field(min_length=len(BANDS), max_length=len(BANDS))]
Spectrum = Annotated[list[float], Field(min_length=len(BANDS), max_length=len(BANDS))]
Interval = Annotated[list[Value], Field(min_length=2, max_length=2)]

# Most commands only name these types, so the validators are built when they are first used.
_STRICT = ConfigDict(
    defer_build=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
)


@with_config(_STRICT)
class Frames(TypedDict):
    """Raw counts in wavelength order, with the settings that they were read at."""

    dark: Frame
    lit: Annotated[list[Frame], Field(min_length=2, max_length=9)]
    exposure: dict[Id, float]
    chip_temperature_c: float
    firmware: Id


class Measurement(Frames):
    mean: Spectrum
    """Of the lit frames, less the dark one."""
    spread: Spectrum
    """Standard deviation of the lit frames."""
    reflectance: Spectrum
    """Against `reference`, before any adjustment."""


class Reference(Frames):
    time: Utc | None


@with_config(_STRICT)
class Result(TypedDict):
    """One measurement by a milkspec head. `head`, `boot` and `sequence` identify it.

    The fields that are not required are missing from the results of earlier firmware.
    """

    schema: Literal[1]
    head: HeadName
    journal: Id
    """Changes when a head's flash is wiped, as `sequence` then starts again."""
    sequence: Number
    boot: NotRequired[Id | None]
    """New at every power-up. A restored or cloned card repeats `sequence`, but never this."""
    boot_first: NotRequired[Number | None]
    """The first sequence number of that boot."""
    previous_boot: NotRequired[Id | None]
    """The boot of the result before `boot_first`."""
    time: Utc | None
    """Null if the head did not know the date."""
    uptime_s: NotRequired[Tally | None]
    """Seconds since that power-up."""
    kind: Literal["sample", "check", "calibration"]
    delivery: NotRequired[Id | None]
    """The same for all tests of one can. Count its litres once."""
    supplier: Id | None
    litres: Litres | None
    milk: NotRequired[Id | None]
    """The kind of milk, such as `buffalo`, if it was given."""
    sample_id: Id | None
    retest_of: Number | None
    """The sequence number of the result that this one repeats."""
    first_verdict: NotRequired[Verdict | None]
    """Of a retest: what the can's first test said."""
    values: dict[Text, Value | None]
    """Null for an unknown sample, and for a target that the model cannot measure."""
    intervals: dict[Text, Interval | None]
    """Low and high ends, 90 %."""
    range_only: NotRequired[list[Text]]
    """Targets whose value is no better than the average of unwatered milk: show the interval."""
    verdict: Verdict | None
    """Null for checks and calibration samples."""
    reason: Text
    findings: list[Text]
    """The reason as codes, such as `low:fat_pct`."""
    flags: list[Id]
    expected: dict[Text, float] | None
    """A check sample's known values."""
    model: Id | None
    adjustment: Id | None
    limits: Id
    holder: Id
    measurement: Measurement
    reference: Reference
    factors: Spectrum | None
    """The chip's factory factors, where the model reads calibrated values."""
    request: Id | None
    """The command that asked for it; null for the button."""


@with_config(_STRICT)
class Fault(TypedDict):
    code: Id
    reason: str
    supplier: NotRequired[str | None]


@with_config(_STRICT)
class OpenRetest(TypedDict):
    sequence: Number
    delivery: Id
    supplier: Id | None
    litres: Litres | None
    time: Utc | None


@with_config(_STRICT)
class Status(TypedDict):
    """The part of a head's status that the host relies on."""

    schema: Literal[1]
    head: HeadName
    board: Id
    needs: list[Id]
    fault: Fault | None
    hold: str | None
    model: Id | None
    previous_model: Id | None
    adjustment: Id | None
    limits: Id
    reference_time: Utc | None
    exposure: dict[Id, float] | None
    ageing_pct: float | None
    journal: Id
    first_sequence: Number
    last_sequence: Tally
    backlog: Tally
    clock_set: bool
    refused: int
    simulated: bool
    # Earlier firmware has none of these.
    boot: NotRequired[Id | None]
    boot_first: NotRequired[Number | None]
    previous_boot: NotRequired[Id | None]
    time: NotRequired[Utc | None]
    uptime_s: NotRequired[Tally | None]
    clock_synchronised: NotRequired[bool]
    milks: NotRequired[list[Id]]
    usual_milks: NotRequired[Id | None]
    lab_samples: NotRequired[Id | None]
    open_retests: NotRequired[list[OpenRetest]]


RESULT, STATUS = TypeAdapter(Result), TypeAdapter(Status)
_Message = TypeVar("_Message", Result, Status)


def result_schema() -> dict[str, Any]:
    return {"$schema": GenerateJsonSchema.schema_dialect} | RESULT.json_schema()


def parse_result(head: str, payload: bytes, signer: Signer | None) -> Result:
    """The result that came on `head`'s topic. With that head's signer, it must be signed."""
    return _parse(RESULT, "result", head, payload, signer)


def parse_latest(head: str, payload: bytes, signer: Signer | None) -> Result:
    """As `parse_result`, for `latest`: a signature holds on one topic only."""
    return _parse(RESULT, "latest", head, payload, signer)


def parse_status(head: str, payload: bytes, signer: Signer | None) -> Status:
    """Of a status that nobody signed, only what has been checked is returned."""
    status = _parse(STATUS, "status", head, payload, signer)
    return status if signer else STATUS.validate_python(status)


def _parse(
    shape: TypeAdapter[_Message], topic: str, head: str, payload: bytes, signer: Signer | None
) -> _Message:
    if len(payload) > MAX_RESULT_BYTES:
        raise MilkspecError(f"it is past the limit of {MAX_RESULT_BYTES} bytes")
    if signer and not signer.is_genuine(topic, payload):
        raise MilkspecError("it is not signed with that head's key")
    try:
        message: _Message = from_json(payload, allow_inf_nan=False)
        shape.validate_python(message)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or topic
        raise MilkspecError(f"{where[:80]!r}: {problem['msg']}") from None
    except ValueError:
        raise MilkspecError("it is not JSON") from None
    if message["head"] != head:
        raise MilkspecError("it names another head than its topic does")
    return message
