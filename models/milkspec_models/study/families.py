"""Families of inputs, to be studied one at a time (the honey paper's ablation)."""

from collections import defaultdict
from fnmatch import fnmatchcase

from milkspec_head.errors import MilkspecError
from milkspec_models.model import Inputs
from milkspec_models.options import option

_PHOTO_FAMILIES = {
    "[RGB]_[mp]*": "location",
    "[RGB]_spread_*": "dispersion",
    "[RGB]_shape_*": "shape",
    "[RGB]_info_*": "information",
    "[RG][GB]_*": "inter-channel",
}


def find_families(inputs: Inputs) -> dict[str, list[int]]:
    """Columns by the name of their feature set, such as "shape only".

    The bands are one family, and a feature that is no descriptor of a photo is one by itself.
    """
    families = defaultdict(list)
    names = ["bands"] * len(inputs.wavelengths_nm) + list(inputs.features)
    for column, name in enumerate(names):
        known = (family for glob, family in _PHOTO_FAMILIES.items() if fnmatchcase(name, glob))
        families[f"{next(known, name)} only"].append(column)
    return dict(families)


def families_to_ablate(inputs: Inputs) -> dict[str, list[int]]:
    families = find_families(inputs)
    if len(families) < 2:
        raise MilkspecError(
            f"{option('ablate')} takes two families of inputs or more: add some with "
            f"{option('features')}."
        )
    return families
