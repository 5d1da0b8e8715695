"""Blocks in a terminal, which leaves out charts and downloads."""

from collections.abc import Iterable

from rich import box
from rich.table import Table as RichTable

from milkspec.output.terminal import results
from milkspec.report.blocks import Block, Heading, Table


def show(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case str():
                results.print(block)
            case Heading(text):
                results.print(f"\n{text}", style="bold underline")
            case Table(shown=True):
                _show_table(block)


def _show_table(table: Table) -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column, heading in enumerate(table.header):
        is_numeric = table.is_numeric(column)
        drawn.add_column(
            heading, justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold"
        )
    for row in table.texts():
        drawn.add_row(*row)
    if table.title:
        results.print(table.title, style="bold")
    results.print(drawn)
