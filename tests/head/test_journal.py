import errno
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec.fleet.home import Home
from milkspec.fleet.limits import read_limits
from milkspec_head import delta_codec
from milkspec_head.errors import FaultError
from milkspec_head.journal import SEGMENT_RECORDS, TYPICAL_RECORD_BYTES, Journal
from milkspec_head.ports.folder import Folder
from tests.heads import Bench, Flash, flipped

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


def filled(count, capacity=1000, flash=None):
    flash = flash or Flash()
    journal = Journal(flash, capacity)
    for number in range(count):
        journal.make_room()
        journal.append({"counts": [number, 7], "supplier": f"farm {number % 3}"})
    return flash, journal


def sequences(journal):
    return [record["sequence"] for record in journal.read(1, 10**6)]


@given(values, values)
def test_any_value_comes_back_whatever_it_is_coded_against(value, earlier):
    out = bytearray()
    delta_codec.encode(value, earlier, out)
    assert delta_codec.decode(iter(out), earlier) == value


def test_numbers_go_on_across_reboots_and_a_wiped_head_has_another_journal():
    flash, before = filled(250)
    after = Journal(flash, 1000)
    after.append({"counts": []})
    assert sequences(after) == list(range(1, 252))
    assert [record["counts"] for record in after.read(199, 201)] == [[198, 7], [199, 7], [200, 7]]
    assert after.id == before.id != Journal(Flash(), 1000).id


def test_a_full_journal_refuses_rather_than_drop_what_is_unsent():
    _, journal = filled(300, capacity=200)
    with pytest.raises(FaultError, match="full of unsent results"):
        journal.make_room()
    journal.mark_sent(100)
    journal.make_room()
    assert sequences(journal) == list(range(101, 301))


def test_a_full_disk_takes_room_from_sent_records_only():
    flash, journal = filled(150)
    flash.capacity_bytes -= flash.free_bytes() - 5
    with pytest.raises(OSError, match="No space"):
        journal.append({"supplier": "refused"})
    journal.mark_sent(100)
    journal.append({"supplier": "kept"})
    reopened = Journal(flash, 1000)
    assert sequences(reopened) == list(range(101, 152))
    assert reopened.newest["supplier"] == "kept"


@given(st.data())
def test_damage_never_yields_a_record_that_was_not_written(data):
    flash, journal = filled(20)
    written = list(journal.read(1, 20))
    content = bytearray(flash.files["000000001.journal"])
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(1, len(content) - 1))] = data.draw(st.integers(0, 255))
    flash.files["000000001.journal"] = bytes(content[: data.draw(st.integers(0, len(content)))])
    survivors = list(Journal(flash, 1000).read(1, 20))
    assert all(record == written[record["sequence"] - 1] for record in survivors)


def test_whichever_bit_rots_no_number_is_used_again_and_no_earlier_record_is_the_newest():
    flash, _ = filled(4)
    sound = flash.files["000000001.journal"]
    for at, bit in product(range(len(sound)), range(8)):
        flash.files["000000001.journal"] = flipped(sound, at, bit)
        journal = Journal(flash, 1000)
        assert journal.last >= 4
        assert journal.newest is None or journal.newest["sequence"] == journal.last == 4


def test_a_write_torn_at_any_byte_on_a_real_disk_leaves_no_gap(tmp_path):
    journal, segment = Journal(Folder(str(tmp_path)), 1000), tmp_path / "000000001.journal"
    journal.append({"supplier": "shown"})
    [state] = tmp_path.glob("journal-*")
    shown_bytes, shown_state = segment.stat().st_size, state.read_bytes()
    journal.append({"supplier": "torn"})
    whole = segment.read_bytes()
    for size in range(shown_bytes, len(whole)):
        (tmp_path / "000000002.journal").unlink(missing_ok=True)
        (tmp_path / "draft").write_bytes(whole[:size])
        segment.write_bytes(whole[:size])
        state.write_bytes(shown_state)
        Journal(Folder(str(tmp_path)), 1000).append({"supplier": "next"})
        records = Journal(Folder(str(tmp_path)), 1000).read(1, 9)
        assert [(r["sequence"], r["supplier"]) for r in records] == [(1, "shown"), (2, "next")]


def test_bad_blocks_cost_their_own_records_only():
    flash, _ = filled(250)
    flash.unreadable = {"000000001.journal", "000000201.journal"}
    journal = Journal(flash, 1000)
    journal.append({})
    assert sequences(journal) == [*range(101, 201), 251]


def test_a_rotten_record_costs_at_most_ten():
    flash, journal = filled(50)
    content = flash.files["000000001.journal"]
    flash.files["000000001.journal"] = content.replace(b"\x0f\x061", b"\x0f\x069", 1)
    assert sequences(journal) == [1, *range(11, 51)]


def test_a_failing_card_does_not_cost_the_records_that_it_holds():
    flash, journal = filled(250)
    journal.mark_sent(250)

    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    flash.append = flash.replace = fail
    with pytest.raises(OSError, match="Input/output"):
        journal.append({})
    assert len(sequences(journal)) == 250


def test_a_newer_format_is_refused_and_left_alone():
    flash, journal = filled(3)
    flash.files[f"journal-{journal.id}.json"] = b'{"format": 2}'
    before = dict(flash.files)
    with pytest.raises(FaultError, match="newer milkspec"):
        Journal(flash, 1000)
    assert flash.files == before


def test_real_records_fit_the_flash_that_is_kept_for_them(tmp_path):
    bench = Bench(limits=read_limits(Home(tmp_path))).set_up()
    for number in range(SEGMENT_RECORDS):
        bench.holder.clock.sleep_us(25_000_000)
        bench.remote.measure(supplier=f"F{number * 37 % 400:04}", litres=5 + number % 30 / 2)
    assert bench.flash.size("000000001.journal") <= SEGMENT_RECORDS * TYPICAL_RECORD_BYTES
