"""Links each test to its delivery. The head offers retests, but only the operator chooses one."""

from milkspec_head import documents
from milkspec_head.errors import refusal
from milkspec_head.messages import SAMPLE
from milkspec_head.suppliers import supplier_key
from milkspec_head.verdict import RETEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    from milkspec_head.interfaces import Clock, Storage
    from milkspec_head.journal import Journal

    Message: TypeAlias = dict[str, Any]

MAX_OPEN_RETESTS = 10
MAX_USUAL_LITRES = 2000  # more than this is probably an ID that was scanned into the litres

_DOCUMENT = "retests.json"
_OPEN_S = 3600
# The head cannot tell how long the power was off. This is enough for the waiting queue.
_OPEN_AFTER_BOOT_S = 600


class Deliveries:
    """Tracks open retests. They are kept on flash, with only their numbers in the heap."""

    def __init__(self, storage: "Storage", journal: "Journal", clock: "Clock") -> None:
        self._storage = storage
        self._journal = journal
        self._clock = clock
        until_s = self._now_s() + _OPEN_AFTER_BOOT_S
        self._until_s = {offer["sequence"]: until_s for offer in self._stored()}

    def open_numbers(self) -> list[int]:
        """The numbers of the results that asked for a retest and have not had one."""
        now_s = self._now_s()
        if self._until_s and min(self._until_s.values()) <= now_s:
            self._keep([o for o in self._stored() if self._until_s.get(o["sequence"], 0) > now_s])
        return sorted(self._until_s)

    def open_retests(self) -> "list[Message]":
        numbers = self.open_numbers()
        return (
            [offer for offer in self._stored() if offer["sequence"] in numbers] if numbers else []
        )

    def identify(self, record: "Message") -> None:
        """Give a test its delivery ID. A retest copies the can's details from its first test."""
        number, journal = record["retest_of"], self._journal
        record["first_verdict"] = None
        if number is None:
            if record["kind"] == SAMPLE and not record["delivery"]:
                record["delivery"] = f"{journal.origin[1]}-{journal.last + 1}"
            return
        first = journal.get(number)
        # After a card is restored from a copy, this number may belong to another can.
        if first is None or record["delivery"] not in (None, first.get("delivery")):
            raise refusal(f"This head has no result {number} to retest.")
        if first["kind"] != SAMPLE or record["kind"] != SAMPLE:
            raise refusal(
                f"Only a delivery can be retested, and result {number} is a {first['kind']}."
            )
        if difference := _difference(first, record):
            raise refusal(
                f"Result {number} is for {difference}. A retest must be of the same can. "
                "If that result has a mistake, retest by its number alone, and correct the records."
            )
        for key in ("supplier", "litres", "milk"):
            record[key] = first.get(key) or record[key]
        record["delivery"] = first.get("delivery")
        record["first_verdict"] = first.get("first_verdict") or first["verdict"]

    def note(self, record: "Message") -> None:
        """Open or close the retest of a test that has just been stored."""
        offers = self.open_retests()
        kept = [offer for offer in offers if offer["delivery"] != record["delivery"]]
        if record["verdict"] == RETEST and record["delivery"]:
            kept.append(offer_of(record))
        if kept != offers:
            self._keep(kept[-MAX_OPEN_RETESTS:])

    def _stored(self) -> "list[Message]":
        stored = documents.load(self._storage, _DOCUMENT, if_damaged={})
        return stored["open"] if stored.get("journal") == self._journal.id else []

    def _keep(self, offers: "list[Message]") -> None:
        earlier, until_s = self._until_s, self._now_s() + _OPEN_S
        self._until_s = {o["sequence"]: earlier.get(o["sequence"], until_s) for o in offers}
        try:
            documents.save(self._storage, _DOCUMENT, {"journal": self._journal.id, "open": offers})
        except OSError:
            pass  # the result is stored, and can still be retested by its number

    def _now_s(self) -> int:
        return self._clock.now_us() // 1_000_000


def offer_of(record: "Message") -> "Message":
    return {key: record.get(key) for key in ("sequence", "delivery", "supplier", "litres", "time")}


def is_same_can(first: "Message", second: "Message") -> bool:
    """Whether the supplier, litres and kind of milk agree, where both give them."""
    return not _difference(first, second)


def retests_like(entry: "Message", offers: "list[Message]") -> "list[Message]":
    """The open retests that could be the can that the operator has entered."""
    return [
        offer
        for offer in offers
        if is_same_can(offer, entry) and (offer["supplier"] or not entry.get("supplier"))
    ]


def question_about(entry: "Message", offers: "list[Message]") -> "str | None":
    """A question to ask before measuring, unless the operator has typed `retest` or `new`."""
    if "is_retest" in entry or "supplier" not in entry:
        return None
    if like := retests_like(entry, offers):
        return (
            f"{offers_in_words(like)} is waiting for a retest. "
            "Type *retest if this is the same can, or *new if it is another can."
        )
    if entry.get("litres", 0) > MAX_USUAL_LITRES:
        return (
            f"Is {entry['litres']:g} L right? Type *new if it is, or give the ID and litres again."
        )
    return None


def chosen_retest(entry: "Message", offers: "list[Message]", newest: "Message | None") -> int:
    """What `retest` means when it has no number: an open retest, or the newest result."""
    if newest and newest["verdict"] and newest["verdict"] != RETEST:
        offers = offers + [offer_of(newest)]
    like = retests_like(entry, offers)
    if len(like) != 1:
        problem = f"That could mean {offers_in_words(like)}." if like else "No such retest is open."
        raise refusal(problem + " Give the result's number, like this: *retest 41")
    sequence: int = like[0]["sequence"]
    return sequence


def offers_in_words(offers: "list[Message]") -> str:
    return " or ".join(
        f"#{offer['sequence']} {offer['supplier'] or 'no ID'}"
        + (f" ({offer['litres']:g} L)" if offer["litres"] else "")
        for offer in offers
    )


def _difference(first: "Message", second: "Message") -> "str | None":
    """The detail of `first`'s can that `second` contradicts, in words."""
    ours, theirs = first.get("supplier"), second.get("supplier")
    if ours and theirs and supplier_key(ours) != supplier_key(theirs):
        return f"supplier {ours}"
    ours, theirs = first.get("litres"), second.get("litres")
    if ours and theirs and abs(ours - theirs) > ours / 100_000:  # a board's floats are coarse
        return f"{ours:g} L"
    ours, theirs = first.get("milk"), second.get("milk")
    return f"{ours} milk" if ours and theirs and ours != theirs else None
