"""Checks a report's path before the long work starts."""

from pathlib import Path

from milkspec_head.errors import MilkspecError


def check_report_path(report: Path | None, *precious: Path | None) -> None:
    """`precious` are the files that the same command reads or writes."""
    if report is None:
        return
    if report.is_dir() or not report.parent.is_dir():
        raise MilkspecError(
            f"{report} cannot be written: give --report a file in a folder that exists."
        )
    for path in filter(None, precious):
        both_exist = report.exists() and path.exists()
        if report.samefile(path) if both_exist else report.resolve() == path.resolve():
            raise MilkspecError(f"The report would overwrite {path}: choose another --report.")
