"""Blocks as one page that needs no script and no network."""

import base64
import io
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from milkspec.charts.plot import STYLE
from milkspec.output.csv_file import write_csv
from milkspec.output.templating import templates_of
from milkspec.report.blocks import Cell, Section, Table


def write_page(
    path: Path, title: str, subtitle: str, sections: Sequence[Section], table: Path | None
) -> None:
    """`table` is the file that the results are of."""
    templates = templates_of(__package__)
    templates.filters |= {"kind": lambda block: type(block).__name__, "slug": _slug, "csv": _url}
    origin = f"Made{f' from {table.name}' if table else ''} on {date.today()}."
    page = templates.get_template("report.html").render(
        title=title,
        subtitle=f"{subtitle} {origin}",
        sections=[section for section in sections if section.blocks],
        chart_style=STYLE,
    )
    path.write_text(page, encoding="utf-8")


def _url(table: Table) -> str:
    text = io.StringIO()
    write_csv(table.header, ([_in_csv(cell) for cell in row] for row in table.rows), text)
    # With the mark of UTF-8, Excel shows R² and suppliers' names as they are.
    return "data:text/csv;base64," + base64.b64encode(text.getvalue().encode("utf-8-sig")).decode()


def _in_csv(cell: Cell) -> Cell:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell


def _slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", text.lower()))
