"""The help of the options that narrow what `train` and `study` try."""

from collections.abc import Iterable

from cyclopts import Parameter


def learner_option(amounts: Iterable[str], classes: Iterable[str]) -> Parameter:
    return Parameter(help=f"Try only this learner; repeat for more. {_one_of(amounts, classes)}")


def features_option(amounts: Iterable[str], classes: Iterable[str]) -> Parameter:
    return Parameter(
        help="Try only this way to transform the bands; repeat for more. "
        f"{_one_of(amounts, classes)} It is not --feature, which adds a column as an input."
    )


def _one_of(amounts: Iterable[str], classes: Iterable[str]) -> str:
    return f"One of {', '.join(amounts)}. For classes: {', '.join(classes)}."
