"""The screen itself: takes one shift at a time, and says whose milk should go to the lab."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import fields
from itertools import groupby
from typing import Self

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.supplier_screen import histories as past
from milkspec_models.supplier_screen.alerts import Assessment, assess
from milkspec_models.supplier_screen.directions import Directions
from milkspec_models.supplier_screen.histories import delivery_counts
from milkspec_models.supplier_screen.runs import MIN_USUAL_DELIVERIES, compare_runs
from milkspec_models.supplier_screen.shifts import remember_shift
from milkspec_models.supplier_screen.variation import Axes, Variation

FORMAT = 1

_REFIT_SHARE = 0.02  # the axes are fitted again when the deliveries have grown by this much


class SupplierScreen:
    """Compares each delivery with its supplier's own past and with the rest of its shift."""

    def __init__(self, directions: Directions) -> None:
        self._start(directions)

    def _start(self, directions: Directions) -> None:
        self._directions = directions
        self._places: dict[str, int] = {}
        self._histories = past.no_histories(*directions.moves.shape)
        self._variation = Variation.unknown(directions)
        self._level = np.full(len(directions.scatter), np.nan)  # the last shift's common part
        self._fit_axes()

    def follow(self, directions: Directions) -> None:
        """Go on under a new model. Only one with other bands or alerts means starting afresh."""
        if _layout(directions) != _layout(self._directions):
            self._start(directions)
        self._directions = directions
        self._fit_axes()

    def add_shift(self, suppliers: Sequence[str], bands: Floats) -> list[Assessment]:
        """Take a row of the model's bands for each can, and assess each can's supplier.

        A supplier's cans in one shift are one milking, so they count as one delivery. A row that
        cannot be read counts for nothing.
        """
        spectra = self._directions.spectra(np.asarray(bands, dtype=float))
        readable = np.flatnonzero(np.isfinite(spectra).all(axis=1))
        if not len(readable):
            return [Assessment()] * len(suppliers)
        of_can = self._places_of([suppliers[row] for row in readable.tolist()])
        places, owners, cans = np.unique(of_can, return_inverse=True, return_counts=True)
        sums = np.zeros((len(places), spectra.shape[1]))
        np.add.at(sums, owners, spectra[readable])

        histories = self._histories[places]
        axes, variation = self._axes, self._variation
        self._level = remember_shift(histories, sums / cans[:, None], self._level, axes, variation)
        runs = compare_runs(histories, axes, variation)
        found = assess(histories, runs, axes, self._directions.alerts)
        self._histories[places] = histories
        self._unfitted += len(places)
        if self._unfitted > _REFIT_SHARE * self._variation.deliveries:
            self._fit_axes()
        by_place = dict(zip(places.tolist(), found, strict=True))
        return [by_place.get(self._places.get(name, -1), Assessment()) for name in suppliers]

    def clear(self, supplier: str) -> None:
        """The lab found the milk sound, so it is the supplier's usual from now on."""
        if supplier in self._places:
            past.accept_as_usual(self._histories[self._places[supplier]])

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(
            file,
            layout=_layout(self._directions),
            suppliers=np.array(list(self._places), str),
            histories=self._histories,
            level=self._level,
            **vars(self._variation),
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, directions: Directions) -> Self:
        screen = cls(directions)
        try:
            with np.load(io.BytesIO(data)) as stored:
                if stored["layout"] != _layout(directions):
                    raise MilkspecError("The supplier screen was saved for another kind of model.")
                screen._places = {name: at for at, name in enumerate(stored["suppliers"].tolist())}
                screen._histories, screen._level = stored["histories"], stored["level"]
                screen._variation = Variation(*(stored[each.name] for each in fields(Variation)))
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise MilkspecError("The saved supplier screen is damaged.") from error
        screen._fit_axes()
        return screen

    def _places_of(self, suppliers: Sequence[str]) -> list[int]:
        places = [self._places.setdefault(name, len(self._places)) for name in suppliers]
        if added := len(self._places) - len(self._histories):
            newcomers = np.zeros(added, self._histories.dtype)
            self._histories = np.concatenate([self._histories, newcomers])
        return places

    def _fit_axes(self) -> None:
        is_settled = delivery_counts(self._histories) >= MIN_USUAL_DELIVERIES
        self._axes = Axes.of(self._directions, self._variation, self._histories["mean"][is_settled])
        self._unfitted = 0


def screen_log(
    directions: Directions, suppliers: Sequence[str], shifts: Sequence[int], bands: Floats
) -> list[Assessment]:
    """Assess every row of a log, in its own order. A later shift has a higher number."""
    screen, found = SupplierScreen(directions), [Assessment()] * len(suppliers)
    for _, own in groupby(sorted(range(len(shifts)), key=shifts.__getitem__), shifts.__getitem__):
        rows = list(own)
        assessed = screen.add_shift([suppliers[row] for row in rows], bands[rows])
        for row, assessment in zip(rows, assessed, strict=True):
            found[row] = assessment
    return found


def _layout(directions: Directions) -> str:
    return repr((FORMAT, directions.wavelengths_nm, directions.takes_logarithm, directions.alerts))
