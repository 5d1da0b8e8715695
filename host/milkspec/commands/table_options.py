"""The options of every command that reads a table of spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from milkspec.terminal import say
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs
from milkspec_models.tables.numbers import DecimalMark
from milkspec_models.tables.reading import Log, read_dataset, read_log, read_samples
from milkspec_models.tables.spectra import Layout

_TABLE = Group("Reading the table")
_MARKS: dict[str | None, DecimalMark] = {"point": ".", "comma": ","}

Columns = Annotated[tuple[str, ...], Parameter(show_default=False)]


@Parameter(name="*", group=_TABLE)
@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    """For commands that give a table to a trained model.

    Parameters
    ----------
    sample_id
        The column that names the samples, if not sample_id. Rows that share a name are averaged.
    sheet
        The sheet of a workbook to read.
    decimal
        The decimal mark, for a file in which 1.234 or 1,234 could be read two ways.
    reduce
        Reduce finer spectra to the sensor's 18 bands.
    """

    sample_id: str | None = None
    sheet: str | None = None
    decimal: Literal["point", "comma"] | None = None
    reduce: bool = False

    @property
    def layout(self) -> Layout:
        mark = _MARKS.get(self.decimal)
        return Layout(self.sheet, mark, self.sample_id, self.reduce)

    def read_samples(self, table: Path, inputs: Inputs) -> Dataset:
        return _with_notes_said(read_samples(table, inputs, layout=self.layout))

    def read_log(self, table: Path, inputs: Inputs, columns: Sequence[str]) -> Log:
        log = read_log(table, inputs, columns=columns, layout=self.layout)
        _with_notes_said(log.dataset)
        return log


@Parameter(name="*", group=_TABLE)
@dataclass(frozen=True, kw_only=True)
class TableOptions(SampleOptions):
    """For commands that learn from a table.

    Parameters
    ----------
    target
        A column to predict; repeat for more. By default, the milk targets that the table has.
    group
        The column whose samples stay on one side of every split. By default, group.
    feature
        A further input column, or a pattern such as 'G_*'; repeat for more.
    lab
        A table of lab results, joined by sample ID.
    lab_sheet
        The sheet of the lab's workbook to read.
    inputs
        What the bands are. Counts and calibrated values need the five settings below.
    gain
        The gain that the bands were measured at: 1, 3.7, 16 or 64.
    integration
        The integration setting, from 1 to 255.
    white_ma
        The white LED's current.
    ir_ma
        The infrared LED's current.
    uv_ma
        The ultraviolet LED's current.
    """

    target: Columns = ()
    group: str | None = None
    feature: Columns = ()
    lab: Path | None = None
    lab_sheet: str | None = None
    inputs: Literal["reflectance", "counts", "calibrated"] | None = None
    gain: float | None = None
    integration: int | None = None
    white_ma: float | None = None
    ir_ma: float | None = None
    uv_ma: float | None = None

    def read_dataset(
        self, table: Path, classify: Sequence[str] | None = None, *, for_a_head: bool = False
    ) -> Dataset:
        """A command that can learn classes gives `classify`, even if it is empty."""
        settings = {key: getattr(self, key) for key in DEFAULT_EXPOSURE}
        dataset = read_dataset(
            table,
            targets=self.target,
            classify=classify,
            group=self.group,
            features=self.feature,
            lab=self.lab,
            lab_sheet=self.lab_sheet,
            kind=self.inputs,
            exposure={key: value for key, value in settings.items() if value is not None},
            layout=self.layout,
            for_a_head=for_a_head,
        )
        return _with_notes_said(dataset)


def _with_notes_said(dataset: Dataset) -> Dataset:
    for note in dataset.notes:
        say(note)
    return dataset
