"""The simulated milk behind a label. The same label always gives the same milk."""

import zlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from milkspec.simulator.milk import TRAITS, Milk
from milkspec.simulator.mixing import WATER, mix
from milkspec_head.targets import MILK_TARGET_NAMES

_LAYERS_FAT_PCT = {"skim": (0.4, 1.2), "cream": (14.0, 22.0)}


def milk_labelled(label: str) -> Milk:
    """A natural milk, or its skim or cream if the label ends in `-skim` or `-cream`."""
    random = np.random.default_rng(zlib.crc32(label.encode()))
    parent, _, layer = label.rpartition("-")
    if is_layer(label):
        return milk_labelled(parent).with_fat(random.uniform(*_LAYERS_FAT_PCT[layer]))
    return Milk.natural(random)


def is_layer(label: str) -> bool:
    return label.rpartition("-")[2] in _LAYERS_FAT_PCT


def milk_poured(parts_ml: Mapping[str, float]) -> Milk:
    """From one parent's labelled bottles and `water`."""
    bottles = {label: milk_labelled(label) for label in parts_ml if label != "water"}
    parts = [(milk.composition, parts_ml[label]) for label, milk in bottles.items()]
    poured = mix([*parts, (WATER, parts_ml.get("water", 0))])
    return replace(next(iter(bottles.values())), composition=poured)


def milk_with(values: Mapping[str, float]) -> Milk:
    """A check sample: a milk of the usual look, with these values."""
    usual = Milk.with_traits(np.zeros(TRAITS))
    known = {name: value for name, value in values.items() if name in MILK_TARGET_NAMES}
    return replace(usual, composition=replace(usual.composition, **known))
