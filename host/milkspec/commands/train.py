"""`milkspec train`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from milkspec.commands.class_output import show_classifier
from milkspec.commands.inspect import show_grades
from milkspec.commands.table_options import TableOptions
from milkspec.report.destination import check_report_path
from milkspec.terminal import progress, say
from milkspec_head.errors import MilkspecError
from milkspec_models.dataset import Dataset
from milkspec_models.model import Board
from milkspec_models.model.file import model_id, save_model

Names = Annotated[tuple[str, ...], Parameter(show_default=False)]
_AS_IT_COMES = TableOptions()


def train(
    table: Path,
    /,
    *,
    out: Path,
    classify: Names = (),
    board: Board = "pi",
    learner: Names = (),
    features: Names = (),
    report: Path | None = None,
    no_report: Annotated[bool, Parameter(show_default=False)] = False,
    options: TableOptions = _AS_IT_COMES,
) -> None:
    """Train a model from a table of spectra and lab values.

    Args:
        table: A CSV, TSV or Excel file with a row per reading.
        out: The model file to write.
        classify: A column to predict as classes, or a test such as 'added_water_pct>0'; repeat for
            more. A --target that holds text is classes anyway.
        board: The board that the model must fit.
        learner: Try only this learner; repeat for more. One of gp, gp-wide, kernel, ridge, pls,
            or the paper's rf, gb, ada, knn and xgb. For classes: lda, knn, svm-linear, svm, tree,
            rf, bagging, perceptron, sgd, ridge, mlp, vote.
        features: Try only this feature set; repeat for more. One of raw, derived, fusion, log.
            For classes: raw, whitened, smooth, pca, smooth-pca, vceae, smooth-vceae.
        report: The HTML report to write. By default, the model's name with -report.html.
        no_report: Write no report.
    """
    if out.is_dir() or not out.parent.is_dir():
        raise MilkspecError(f"{out} cannot be written: give --out a file in a folder that exists.")
    if out.exists() and any(out.samefile(read) for read in (table, options.lab) if read):
        raise MilkspecError(f"The model would overwrite the table {out}: choose another --out.")
    report = None if no_report else report or out.with_name(f"{out.stem}-report.html")
    check_report_path(report, table, options.lab, out)
    dataset = options.read_dataset(table, classify, for_a_head=True)
    if dataset.classes:
        if board != "pi":
            raise MilkspecError("A classifier cannot go to a head: leave out --board.")
        _train_classes(dataset, learner, features, out, report)
    else:
        _train_amounts(dataset, learner, features, board, out, report)
    if report:
        say(f"Wrote the report to {report}")


def _train_amounts(
    dataset: Dataset, learners: Names, features: Names, board: Board, out: Path, report: Path | None
) -> None:
    from milkspec_models import training

    _refuse_study_only(learners)
    with progress("Training") as advance:
        model = training.train(
            dataset, learners=learners, features=features, board=board, progress=advance
        )
    save_model(model, out)
    show_grades(model)
    say(f"Wrote model {model_id(model)} to {out}")
    if report:
        from milkspec.report.training import write_training_report

        write_training_report(model, dataset, report)


def _train_classes(
    dataset: Dataset, learners: Names, features: Names, out: Path, report: Path | None
) -> None:
    from milkspec.report.classes import write_classifier_report
    from milkspec_models.classes.training import train_classifier

    with progress("Training") as advance:
        model = train_classifier(dataset, learners=learners, features=features, progress=advance)
    save_model(model, out)
    show_classifier(model)
    say(f"Wrote classifier {model_id(model)} to {out}")
    if report:
        write_classifier_report(model, dataset, report)


def _refuse_study_only(learners: Names) -> None:
    from milkspec_models import search

    for name in set(map(str.lower, learners)) - set(search.LEARNERS):
        from milkspec_models.study.learners import LEARNERS

        if name in LEARNERS:
            raise MilkspecError(
                f"{name} cannot be saved in a model file: try it with `milkspec study`, or choose "
                f"--learner from {', '.join(search.LEARNERS)}."
            )
