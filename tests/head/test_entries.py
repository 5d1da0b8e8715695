import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.entries import parse_entry
from milkspec_head.errors import FaultError
from tests.support import run_micropython

UNDERSTOOD = {
    " Köy 7 ": {"supplier": "Köy 7"},
    "F017*": {"supplier": "F017"},
    "F017 * 12,5 L * Buffalo": {"supplier": "F017", "litres": 12.5, "milk": "buffalo"},
    "F017*RETEST": {"supplier": "F017", "is_retest": True},
    "*retest #41": {"is_retest": True, "retest_of": 41},
    "*new": {"is_retest": False},
    "*Setup": {"action": "reference", "set_up": True},
    "*check A 7 Fat=4,25 water=0": {
        "kind": "check",
        "sample_id": "A 7",
        "expected": {"fat_pct": 4.25, "added_water_pct": 0},
    },
}


def test_a_pi_and_a_board_understand_an_entry_alike():
    script = (
        "import json\nfrom milkspec_head.entries import parse_entry\n"
        f"print(json.dumps([parse_entry(text) for text in {list(UNDERSTOOD)!r}]))"
    )
    wanted = [{"action": "measure"} | entry for entry in UNDERSTOOD.values()]
    assert list(map(parse_entry, UNDERSTOOD)) == json.loads(run_micropython(script)) == wanted


pieces = ["*", " ", "=", ",", "#", "retest", "new", "check", "white", "fat", "²", "9" * 400, "e"]


@given(st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=8).map("".join))
def test_anything_is_understood_or_refused_in_words(text):
    with suppress(FaultError):
        assert parse_entry("*" + text)["action"] in ("measure", "reference")
