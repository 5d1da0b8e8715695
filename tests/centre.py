"""Simulated milk, and a lab that knows it, for the tests of calibration and quality control."""

from dataclasses import asdict, replace

import numpy as np

from milkspec.calibration.lab_values import keep_lab_values
from milkspec.calibration.measuring import measure_and_keep
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.simulator.appearance import placed, reflectance_of
from milkspec.simulator.milk import Milk
from milkspec.simulator.mixing import WATER, mix
from tests.heads import Bench


class Dairy:
    """Any name is a natural milk, and stays the same one. It has a skim and a cream."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.milks = {}

    def milk(self, name):
        if name not in self.milks:
            parent, _, layer = name.partition("-")
            fat_pct = {"skim": (0.4, 1.2), "cream": (14, 22)}.get(layer)
            self.milks[name] = (
                self.milk(parent).with_fat(self.random.uniform(*fat_pct))
                if fat_pct
                else Milk.natural(self.random)
            )
        return self.milks[name]

    def pour(self, planned):
        if planned.is_can:
            return
        parts = [(self.milk(name).composition, ml) for name, ml in planned.bottles.items()]
        made_of = mix([*parts, (WATER, planned.water_ml)])
        self.milks[planned.sample_id] = replace(self.milk(planned.milk), composition=made_of)

    def tube(self, name):
        return placed(reflectance_of(self.milk(name)), self.random)

    def values(self, name):
        return asdict(self.milk(name).composition)

    def lab_report(self, path, names, fat_error_pct=0):
        """As a European lab's spreadsheet saves it."""
        lines = [
            "Dairy laboratory;;;;;",
            "",
            "Sample No;Fat (%);Protein (%);SNF;Density (kg/m³);FPD",
        ]
        for name in names:
            fat, protein, snf, density, freezing_point, _ = self.values(name).values()
            cells = f"{fat + fat_error_pct:.2f};{protein:.2f};{snf:.2f};{1000 * density:.1f}"
            lines.append(f"{name};{cells};{-1000 * freezing_point:.0f}".replace(".", ","))
        path.write_text("\r\n".join(lines), encoding="utf-8-sig")
        return path


class Station:
    """An enrolled head with no broker, whose results go to the store."""

    def __init__(self, home, store, name, model=None, dairy=None, holder=None):
        self.home, self.store, self.dairy = home, store, dairy or Dairy()
        self.bench = Bench(rig=holder, **enrol_head(home, name, "pico"))
        self.remote = self.bench.remote
        self.remote.read_white()
        if model:
            push_model(home, self.remote, model)

    def read(self, name, tube=None, **details):
        self.bench.holder.tubes.append(self.dairy.tube(name) if tube is None else tube)
        details = {"sample_id": name} | details
        return measure_and_keep(self.home, self.store, self.remote, **details)

    def read_and_analyse(self, name, off_pct, **details):
        """The lab finds the fat that the head read, less `off_pct`."""
        result = self.read(name, **details)
        keep_lab_values(self.store, {name: {"fat_pct": result["values"]["fat_pct"] - off_pct}}, "")
        return result
