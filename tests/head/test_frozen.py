"""What released heads have stored must open in every later release.

frozen/N is a head's flash in format N, made from simulated milk, with the results it published.
The first's live model has every kind of packed step. Never change these files: add a
folder instead.
"""

import json
from pathlib import Path

import pytest

from milkspec_head.ports.folder import Folder
from milkspec_head.settings import load_settings
from tests.heads import Bench, Flash

FROZEN = sorted(Path(__file__).with_name("frozen").iterdir())


@pytest.mark.parametrize("folder", FROZEN, ids=lambda folder: folder.name)
def test_a_head_carries_on_from_stored_files(folder):
    flash = Flash({path.name: path.read_bytes() for path in (folder / "data").iterdir()})
    bench = Bench(flash, **load_settings(Folder(str(folder))))
    published = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    assert bench.remote.status()["backlog"] == 0

    bench.remote.resend(1, len(published))
    bench.settle()
    for before, now in zip(published, bench.pipe.on("result"), strict=True):
        for unstored in ("reason", "signature"):  # the words are made from `findings`
            before.pop(unstored, None)
        assert before.items() <= now.items()

    result = bench.remote.measure()  # a model loads only if it gives its stored known answers
    assert result["sequence"] == len(published) + 1
    for key in ("journal", "model", "adjustment", "limits", "reference"):
        assert result[key] == published[-1][key]
    assert bench.remote.roll_back() == published[0]["model"]
