"""What a year in service brings, done to one `milkspec serve`. Each test has a head of its own."""

import os
import resource
import threading
import time
from collections import Counter

import pytest
from sqlalchemy import update

from milkspec.connection import Connection
from milkspec.fleet.remote import reach
from milkspec.records import schema
from milkspec.records.health import collecting_problem
from milkspec.records.selection import Selection
from tests.in_service import LiveHead, ServedCentre
from tests.support import run_milkspec, wait_until

DAY_S = 86_400


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    with ServedCentre(tmp_path_factory.mktemp("centre"), heads=13) as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture
def head(centre):
    head = LiveHead(centre, centre.names.pop())
    yield head
    head.switch_off()


def await_all(centre, *heads):
    made = Counter(label for head in heads for label in head.made)
    names = {head.name for head in heads}
    wait_until(lambda: Counter(x for x, r in centre.stored() if r.head in names) == made)


def gaps_of(centre, head):
    return [(gap.first, gap.last, gap.lost) for gap in centre.store.gaps() if gap.head == head.name]


def test_a_restored_card_collides_with_nothing_even_unseen(centre, head):
    head.measure(5)
    image = head.image()
    head.measure(10)
    await_all(centre, head)
    head.boot(image, online=False)
    head.measure(3)
    head.boot(online=False)
    head.measure(4)
    head.journal.mark_sent(head.journal.last)  # as if the broker had taken them for nobody
    head.connect()
    await_all(centre, head)
    wait_until(lambda: not gaps_of(centre, head))


def test_what_a_restore_destroyed_is_listed_as_lost(centre, head):
    head.measure(2)
    image = head.image()
    await_all(centre, head)
    head.switch_off()
    head.measure(3)
    head.flash.files["000000001.journal"] = b""  # unreadable, so only the status tells of them
    head.journal.newest = None
    head.connect()
    wait_until(lambda: gaps_of(centre, head))
    head.boot(image)
    head.measure(5)
    wait_until(lambda: centre.store.count(Selection(head=head.name)) == 7)
    wait_until(lambda: gaps_of(centre, head) == [(3, 5, True)])
    assert f"<td>{head.name}</td><td>3 to 5</td>" in centre.page("heads")


def test_a_journal_that_loses_its_document_doubles_nothing(centre, head):
    head.measure(5)
    await_all(centre, head)
    head.boot({name: kept for name, kept in head.image().items() if "journal-" not in name})
    head.measure()
    wait_until(lambda: not head.journal.backlog)
    await_all(centre, head)


def test_two_heads_with_one_key_are_both_stored_and_are_shown(centre, head):
    assert "Two heads" not in centre.page()
    head.measure(3)
    twin = LiveHead(centre, head.name, head.image())
    for each in (head, twin):
        each.measure(5)
    wait_until(lambda: f"Two heads are using the name and key of {head.name}" in centre.page())
    await_all(centre, head, twin)
    twin.switch_off()
    wait_until(lambda: "Two heads" in (collecting_problem(centre.store) or ""))
    with centre.store.writing() as connection:
        connection.execute(update(schema.heads).values(twins_seen=None))


@pytest.mark.parametrize("error_s", [-20 * DAY_S, 365 * DAY_S])
def test_results_under_a_wrong_clock_are_marked_and_placed_and_the_clock_is_set(
    centre, head, error_s
):
    head.switch_off()
    head.boot(online=False)
    head.measure()
    head.clock.set_utc(int(time.time()) + error_s)
    head.measure(2)
    head.connect()
    await_all(centre, head)
    wait_until(lambda: head.clock.utc()[:10] == time.strftime("%Y-%m-%d", time.gmtime()))
    head.measure()
    await_all(centre, head)

    def records():
        return sorted(centre.store.records(Selection(head=head.name)), key=lambda r: r.sequence)

    wait_until(lambda: not any(record.time_is_arrival for record in records()))
    assert [record.time_is_estimate for record in records()] == [True, True, True, False]
    for record in records():
        assert centre.store.delivery_of(record).time == record.time
        assert record.time.timestamp() == pytest.approx(head.made[record.sample_id][1], abs=60)
    assert "which cannot be right" in centre.page(f"results/{records()[1].id}")


def test_a_full_disk_is_said_and_outlasted_though_the_log_is_on_it(centre, head):
    centre.fill_disk()
    try:
        head.measure(5)
        for path in ("shifts", "heads", "suppliers"):
            wait_until(lambda: "New results wait on the heads" in centre.page(path))  # noqa: B023
    finally:
        centre.fill_disk(False)
    await_all(centre, head)
    wait_until(lambda: "wait on the heads" not in centre.page())


def test_one_heads_damaged_key_costs_the_others_nothing(centre, head):
    other = LiveHead(centre, centre.names.pop())
    path = centre.home.head_folder(head.name) / "settings.json"
    whole = path.read_text()
    path.write_text(whole.replace('"key": "', '"key": "x'))
    for each in (head, other):
        each.measure(3)
    await_all(centre, other)
    wait_until(lambda: f"from {head.name} was not stored: its key" in centre.page())
    wait_until(lambda: collecting_problem(centre.store))
    assert "damaged" in run_milkspec("records", "--home", centre.home.path).stderr
    asked = run_milkspec("status", "--head", head.name, "--home", centre.home.path, check=False)
    assert f"key of {head.name}" in asked.stderr
    path.write_text(whole)
    await_all(centre, head)
    other.switch_off()


def test_a_new_key_is_asked_for_until_it_is_installed_and_then_leaves_no_alarm(centre, head):
    earlier = centre.store.set_aside_count()
    run_milkspec("enrol", head.name, "--new-key", "--home", centre.home.path)
    head.measure(3)
    wait_until(lambda: "old key, so install the head again" in centre.page())
    wait_until(lambda: not head.journal.backlog)
    head.switch_off()
    installed = LiveHead(centre, head.name, head.image())
    await_all(centre, head)
    wait_until(lambda: "old key" not in centre.page())
    installed.switch_off()
    assert centre.store.set_aside_count() == earlier


def test_a_flood_on_one_heads_topic_holds_up_no_other_while_it_lasts(centre, head):
    stop, flooded = threading.Event(), centre.names.pop()
    flood = threading.Thread(target=centre.flood, args=[flooded, stop.is_set])
    flood.start()
    try:
        head.measure(30)
        wait_until(lambda: f"flood of bad messages is coming from {flooded}" in centre.page())
        head.measure(30)
        await_all(centre, head)
        with (
            Connection(centre.home.broker()) as line,
            reach(centre.home, line, head.name) as remote,
        ):
            assert remote.status()["last_sequence"] == 60
    finally:
        stop.set()
        flood.join()


def test_a_damaged_message_gets_plain_words_and_its_litres_still_count(centre, head):
    head.measure(2)
    await_all(centre, head)
    record = centre.store.records(Selection(head=head.name))[0]
    with centre.store.writing() as connection:
        connection.execute(update(schema.messages).filter_by(id=record.id).values(payload=b"rot"))
    assert f"message of {record.name} is damaged" in centre.page(f"results/{record.id}")
    chosen = ("--home", centre.home.path, "--head", head.name)
    whole = run_milkspec("records", "--json", *chosen, check=False)
    assert (whole.returncode, whole.stdout.count("\n")) == (1, 1) and record.name in whole.stderr
    assert "stored message is damaged" in run_milkspec("audit", *chosen, check=False).stdout
    assert centre.store.supplier_summaries(Selection(head=head.name))[0][1].litres == 2


@pytest.mark.parametrize("command", ["records --out r.xlsx", "records --out r.csv", "enrol late"])
def test_a_command_that_cannot_write_says_so(centre, command, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    done = run_milkspec(
        *command.split(), "--home", centre.home.path, check=False, cwd=tmp_path, preexec_fn=cap
    )
    assert done.returncode == 1 and done.stderr.endswith("File too large.\n")
    assert done.stderr.count("\n") == 1 and not os.listdir(tmp_path)


def test_records_say_at_once_that_the_collector_was_killed(centre):
    centre.kill()
    said = run_milkspec("summary", "--home", centre.home.path).stderr
    assert "No collector has been running since" in said
