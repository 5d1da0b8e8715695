"""Why a sample got its result."""

import json as json_text
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from milkspec.cli.options.records import StoreOptions
from milkspec.cli.options.table import SampleOptions
from milkspec.explanation import explain_result, in_words, model_of
from milkspec.fleet.results import MAX_RESULT_BYTES, RESULT, Result
from milkspec.output.terminal import say
from milkspec.records.selection import Selection
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import summary_of
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.row import Explanation, explain_row
from milkspec_models.model import Model
from milkspec_models.model.file import load_model
from milkspec_models.wording import named, quoted


def explain(
    model: Path | None = None,
    table: Path | None = None,
    /,
    *,
    sample: str | None = None,
    result: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    head: str | None = None,
    sequence: int | None = None,
    target: tuple[str, ...] = (),
    json: bool = False,
    options: SampleOptions = SampleOptions(),
    records: StoreOptions = StoreOptions(),
) -> None:
    """Say which bands moved a result.

    It can be a sample of a table, a result in JSON, or a stored result.

    Args:
        model: A file from `milkspec train`.
        table: A CSV, TSV or Excel file with the model's bands.
        sample: The ID of the table's sample to explain. By default, each in turn.
        result: A result as `milkspec measure --json` prints it; - for standard input.
        head: The head that made the stored result. Not needed if only one is enrolled.
        sequence: The number of a stored result.
        target: Explain only this target; repeat for more.
        json: Print every band's share, as a line of JSON for each sample.
    """
    ways = (model or table or sample, result, head or sequence is not None)
    if sum(map(bool, ways)) != 1 or not (table or result or sequence is not None):
        raise MilkspecError("Give one of: MODEL and TABLE, --result FILE, or --sequence N.")
    if model and table:
        loaded = load_model(model)
        samples = options.read_samples(table, loaded.inputs)
        if loaded.simulated or samples.simulated:
            say("The model or the samples are simulated, and say nothing about real ones.")
        explained = _of_table(loaded, samples, sample)
    else:
        message = _read_result(result) if result else _stored_result(records, head, sequence)
        loaded = model_of(records.open_home(), message)
        explained = iter([_of_result(records, loaded, message)])

    names = [known.name for known in loaded.targets]
    if strangers := [name for name in target if name not in names]:
        raise MilkspecError(f"The model has no {named(strangers)}: choose from {named(names)}.")
    for key, heading, found in explained:
        chosen = {name: own for name, own in found.targets.items() if name in (target or names)}
        found = replace(found, targets=chosen)
        if json:
            print(json_text.dumps(key | asdict(found)))
        else:
            print(heading, *in_words(found, loaded), sep="\n", end="\n\n")


_Explained = tuple[dict[str, Any], str, Explanation]  # how JSON names it, how text does, and why


def _of_table(model: Model, samples: Dataset, wanted: str | None) -> Iterator[_Explained]:
    if wanted is not None and wanted not in samples.sample_ids:
        raise MilkspecError(
            f"The table has no sample {quoted(wanted)}: it has {named(samples.sample_ids, 3)}."
        )
    for name, row in zip(samples.sample_ids, samples.rows, strict=True):
        if wanted in (None, name):
            try:
                yield {"sample_id": name}, f"Sample {quoted(name)}", explain_row(model, row)
            except MilkspecError as error:
                if wanted is not None:
                    raise
                say(f"{quoted(name)}: {error}")


def _of_result(records: StoreOptions, model: Model, result: Result) -> _Explained:
    with records.open_store(records.open_home()) as store:
        found = explain_result(model, result, store)
    key = {name: result[name] for name in ("head", "journal", "sequence", "flags")}
    return key, summary_of(result), found


def _read_result(path: Path) -> Result:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        try:
            result: Result = json_text.loads(file.read(2 * MAX_RESULT_BYTES))
            RESULT.validate_python(result)
        except (ValueError, RecursionError):
            raise MilkspecError(
                "--result needs one whole result, as `milkspec measure --json` prints it."
            ) from None
    return result


def _stored_result(records: StoreOptions, head: str | None, sequence: int | None) -> Result:
    home = records.open_home()
    head = head or home.choose_head(None)
    with records.open_store(home) as store:
        found = store.records(Selection(head=head, sequence=sequence))
        if not found:
            raise MilkspecError(
                f"The records have no result {sequence} of {quoted(head)}: see `milkspec records`."
            )
        record = max(found, key=lambda record: record.verified)
        if len(found) > 1:
            say(f"{len(found)} results have that number; this is of {record.time:%F %R} UTC.")
        if not record.verified:
            say("No head that is enrolled here signed this result.")
        return store.message(record.id)
