"""Input past a limit is refused in a sentence, by a process with little memory and time."""

import os
import re
import struct
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter
from PIL import Image

from milkspec.fleet.results import MAX_RESULT_BYTES, parse_result
from milkspec_head.errors import MilkspecError
from milkspec_models.model.file import save_model
from tests.heads import quick_model

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (700_000_000, 700_000_000))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from milkspec.cli import main
sys.exit(main())
"""
SHEET = "xl/worksheets/sheet1.xml"
STRINGS = "xl/sharedStrings.xml"


def sparse(path):
    with path.open("wb") as file:
        file.truncate(5_000_000_000)


def text(content):
    return lambda path: path.write_text(content)


def wide(cells, rows):
    return lambda path: path.write_text((",".join(["0.123"] * cells) + "\n") * rows)


def declaring(size, member):
    """A zip whose directory gives its one member another size than it unpacks to."""

    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(member, "w") as file:
                for _ in range(50):
                    file.write(b" " * 1_000_000)
            archive.getinfo(member).file_size = size

    return write


def stray_cell(path):
    """In a workbook that does not say how large its sheet is."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("CA900000", "x")
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, re.sub(rb"<dimension[^>]*>", b"", content))


def workbook(*sheets, shared=""):
    """With this XML as the rows of its sheets, and as its one shared string."""

    def write(path):
        with xlsxwriter.Workbook(path) as book:
            for _ in sheets:
                book.add_worksheet().write("A1", "id")
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        for number, rows in enumerate(sheets, 1):
            name = f"xl/worksheets/sheet{number}.xml"
            parts[name] = re.sub("<row.*</row>", rows, parts[name])
        parts[STRINGS] = parts[STRINGS].replace(">id<", f">id{shared}<")
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in parts.items():
                archive.writestr(name, content)

    return write


def one_string_in_every_cell(path):
    row = "<row>" + '<c t="s"><v>0</v></c>' * 20 + "</row>"
    workbook(row * 2_000, shared="x" * 32_000)(path)


def sparse_sheets(path):
    corners = (
        '<row r="1"><c r="A1"><v>1</v></c></row><row r="999999"><c r="J999999"><v>1</v></c></row>'
    )
    workbook(*[corners] * 40)(path)


def cells_without_addresses(path):
    cell = "<c><v>1</v></c>"
    workbook(f"<row>{cell * 10_000}</row>" + f"<row>{cell}</row>" * 20_000)(path)


def vast_picture(path):
    Image.new("RGB", (8, 8)).save(path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<ii", content, 18, 10_000, 10_000)
    path.write_bytes(content)


CUBE = "ENVI\nsamples=8000\nlines=8000\nbands=200\ndata type=4\ninterleave=bil\nbyte order=0\n"
PREDICT = "predict milk.milkspec"


@pytest.mark.parametrize(
    ("command", "name", "write", "words"),
    [
        (PREDICT, "a.csv", sparse, "limit of 100,000,000 bytes"),
        (PREDICT, "a.csv", text("1\n" * 1_000_001), "limit of 1,000,000 rows"),
        (PREDICT, "a.csv", text(("1," * 20_000 + "\n") * 2), "limit of 16,384 columns"),
        (PREDICT, "a.csv", text(("1," * 999 + "\n") * 11_000), "limit of 10,000,000 cells"),
        (PREDICT, "a.xlsx", declaring(2**31 - 1, SHEET), "limit of 400,000,000 bytes unpacked"),
        (PREDICT, "a.xlsx", declaring(10_000, SHEET), "is damaged"),
        (PREDICT, "a.xlsx", stray_cell, "limit of 10,000,000 cells"),
        (PREDICT, "a.xlsx", one_string_in_every_cell, "limit of 100,000,000 bytes of text"),
        (PREDICT, "a.xlsx", sparse_sheets, "limit of 10,000,000 cells in all its sheets"),
        (PREDICT, "a.xlsx", cells_without_addresses, "limit of 10,000,000 cells"),
        (PREDICT, "a.csv", wide(cells=20, rows=500_001), "limit of 10,000,000 cells"),
        ("lab", "a.csv", sparse, "limit of 100,000,000 bytes"),
        ("inspect", "a.milkspec", sparse, "limit of 256 MB"),
        ("inspect", "a.milkspec", declaring(2**31 - 1, "model.json"), "limit of 256 MB"),
        ("inspect", "a.milkspec", declaring(10_000, "model.json"), "is damaged"),
        ("extract photo", "a.png", sparse, "limit of 500,000,000 bytes"),
        ("extract texture", "a.bmp", vast_picture, "limit of 80,000,000 pixels"),
        ("extract cube", "a.hdr", sparse, "limit of 1,000,000 bytes"),
        ("extract cube", "a.hdr", text(CUBE), "limit of 4,000,000,000 values"),
        ("limits --home", ".", lambda path: sparse(path / "limits.toml"), "limit of 100 kB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_past_its_limit_is_refused(command, name, write, words, tmp_path):
    save_model(quick_model(), tmp_path / "milk.milkspec")
    write(tmp_path / name)
    environment = os.environ | {"MILKSPEC_HOME": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    arguments = [sys.executable, "-c", CAPPED, *command.split(), name]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert words in done.stderr and done.stderr.count("\n") == 1


def test_a_message_that_is_too_long_is_refused():
    with pytest.raises(MilkspecError, match=f"limit of {MAX_RESULT_BYTES} bytes"):
        parse_result("desk", b"{}".ljust(MAX_RESULT_BYTES + 1), None)


def test_a_message_that_is_too_deep_is_refused():
    depth = MAX_RESULT_BYTES // 2
    with pytest.raises(MilkspecError, match="JSON"):
        parse_result("desk", b"[" * depth + b"]" * depth, None)
