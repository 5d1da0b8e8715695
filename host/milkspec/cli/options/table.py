"""The options of every command that reads a table of spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from cyclopts import Group, Parameter

from milkspec.cli.options.home import HomePath
from milkspec.cli.options.spelling import DECIMAL_MARKS
from milkspec.output.terminal import say
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.reading import read_dataset, read_samples

_TABLE = Group("Reading the table")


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
        mark = DECIMAL_MARKS.get(self.decimal)
        return Layout(self.sheet, mark, self.sample_id, self.reduce)

    def read_samples(self, table: Path, inputs: Inputs) -> Dataset:
        return with_notes_said(read_samples(table, inputs, layout=self.layout))


@Parameter(name="*", group=_TABLE)
@dataclass(frozen=True, kw_only=True)
class LearningOptions(SampleOptions):
    """What to learn from a table.

    Parameters
    ----------
    target
        A column to predict; repeat for more. By default, the milk targets that the table has.
    group
        The column whose samples stay on one side of every split. By default, group.
    feature
        A column of the table to learn from besides the bands, or a pattern such as 'G_*'; repeat
        for more. It is not --features, which chooses how the bands are transformed.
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

    target: tuple[str, ...] = ()
    group: str | None = None
    feature: tuple[str, ...] = ()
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
        return with_notes_said(self._read(table, classify, for_a_head, {}))

    def _read(
        self,
        table: Path,
        classify: Sequence[str] | None,
        for_a_head: bool,
        meanings: Mapping[str, str],
    ) -> Dataset:
        settings = {key: getattr(self, key) for key in DEFAULT_EXPOSURE}
        return read_dataset(
            table,
            targets=self.target,
            classify=classify,
            group=self.group,
            features=self.feature,
            lab=self.lab,
            lab_sheet=self.lab_sheet,
            kind=self.inputs,
            exposure={key: value for key, value in settings.items() if value is not None},
            layout=replace(self.layout, meanings=meanings),
            for_a_head=for_a_head,
        )


@Parameter(name="*", group=_TABLE)
@dataclass(frozen=True, kw_only=True)
class TableOptions(LearningOptions):
    """For commands that learn from a table, with the meanings of headings that the home keeps.

    Parameters
    ----------
    column
        What a heading means, such as 'Fett %=fat_pct' or 'Flasche=sample_id'; repeat for more.
        The home remembers it.
    """

    column: tuple[str, ...] = ()
    home: HomePath = None

    def _read(
        self,
        table: Path,
        classify: Sequence[str] | None,
        for_a_head: bool,
        meanings: Mapping[str, str],
    ) -> Dataset:
        # The home brings the MQTT client with it, which `predict` need not wait for.
        from milkspec.calibration import headings
        from milkspec.fleet.home import Home

        home, said = Home.at(self.home), headings.parse_meanings(self.column)
        dataset = super()._read(table, classify, for_a_head, headings.load_meanings(home) | said)
        headings.check_headings_exist(said, dataset.column_reports)
        headings.remember_meanings(home, said)
        return dataset


def with_notes_said(dataset: Dataset) -> Dataset:
    sentences = [each for report in dataset.column_reports for each in report.sentences()]
    for note in (*sentences, *dataset.notes):
        say(note)
    return dataset
