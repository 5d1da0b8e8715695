"""Stores every record on flash, numbered across reboots, until newer records need the space.

A segment is a file named after its first record. It holds a format byte, then for each record its
length, its CRC-32 and its difference from the record before. Every tenth record is a difference
from the segment's first instead, so that any record is quick to reach. Nothing is rewritten: after
an interrupted write the journal starts a new segment. A separate document holds the numbers of the
last record written and the last one sent.

A copy of the flash has the same journal ID and would give the same numbers again. So each record
also holds a random ID of the boot that wrote it, which no copy shares.
"""

import struct
from binascii import crc32

from milkspec_head import delta_codec, documents
from milkspec_head.errors import NO_SPACE, FaultError
from milkspec_head.signing import random_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from milkspec_head.interfaces import Storage

SEGMENT_RECORDS = 100
TYPICAL_RECORD_BYTES = 228  # with six targets; sets how much flash is kept from models

_FORMAT = b"\x02"
_UNSTRIDED_FORMAT = b"\x01"  # each record is a difference from the one before
_STRIDE = 10
_FRAME = "<HI"
_FRAME_BYTES = 6
_MAX_RECORD_BYTES = 8192
_STATE = "journal-"


def _segment_name(first: int) -> str:
    return f"{first:09d}.journal"


class Journal:
    """Keeps at least `capacity` records, and never deletes one that has not been sent."""

    def __init__(self, storage: "Storage", capacity: int) -> None:
        self._storage = storage
        self.capacity = capacity
        names = storage.names()
        self._firsts = sorted(int(name[:9]) for name in names if name.endswith(".journal"))
        states = [name for name in names if name.startswith(_STATE)]
        state = documents.load(storage, states[0], if_damaged={}) if states else {}
        self.newest: dict[str, Any] | None = None
        self._segment_open = False
        written = self._resume(self._firsts[-1], "last" in state) if self._firsts else 0
        origin = self.newest and self.newest.get("origin")

        # A head whose flash was wiped counts from 1 again, so each journal has its own ID. The ID
        # is in the document's name, which survives corruption, and in the records, in case the
        # document is lost.
        self.id: str = (
            states[0][len(_STATE) : -5] if states else origin[0] if origin else random_id()
        )
        self.has_booted_before = bool(origin or "last" in state)
        # Lost records keep their numbers, so that the host sees what is missing.
        self.last: int = max(written, state.get("last", 0), state.get("sent", 0))
        self.sent: int = max(state.get("sent", 0), self.first - 1)  # the broker has these
        self._saved_sent = self.sent
        self.fault: list[str] | None = (
            state.get("fault") if written <= state.get("last", 0) else None
        )
        if self.newest and self.newest["sequence"] != self.last:  # it is an earlier farmer's
            self.newest, self._segment_open, origin = None, False, None
        self._last_boot = origin[1] if origin else state.get("boot")
        self.origin = [self.id, random_id(), self.last + 1, self._last_boot]

    @property
    def first(self) -> int:
        return self._firsts[0] if self._firsts else self.last + 1

    @property
    def backlog(self) -> int:
        return self.last - self.sent

    def bytes_to_grow(self) -> int:
        """The flash that it still needs to reach its capacity."""
        held = self.last + 1 - self.first
        return max(0, self.capacity + SEGMENT_RECORDS - held) * TYPICAL_RECORD_BYTES

    def make_room(self) -> None:
        """Call before measuring, so that nobody waits for a result that cannot be kept."""
        while len(self._firsts) > 1 and self.last + 1 - self._firsts[1] >= self.capacity:
            if not self._drop_oldest():
                raise FaultError(
                    "journal_full",
                    "The journal is full of unsent results: connect the head to a broker.",
                )

    def append(self, record: "dict[str, Any]") -> None:
        """Number the record and put it on flash."""
        record["sequence"], record["origin"] = self.last + 1, self.origin
        while True:
            try:
                self._write(record)
                break
            except OSError as error:
                self._segment_open = False
                if error.args[0] != NO_SPACE or not self._drop_oldest():
                    raise
        self.last += 1
        self.newest, self._last_boot, self.fault = record, self.origin[1], None
        self.save()

    def note_fault(self, fault: FaultError) -> None:
        """Keep the fault's code and reason until the next record, even across a reboot."""
        if self.fault != [fault.code, str(fault)]:
            self.fault = [fault.code, str(fault)]
            self.save()

    def mark_sent(self, sequence: int) -> None:
        self.sent = max(self.sent, sequence)
        # Saving rarely reduces flash wear. If the mark is lost, some records are sent twice.
        unsaved = self.sent - self._saved_sent
        if unsaved and (self.backlog == 0 or unsaved >= SEGMENT_RECORDS):
            self.save()

    def save(self) -> "OSError | None":
        """Write the document. No record depends on it, so a failure is returned and not raised."""
        self._saved_sent = self.sent
        state = {"sent": self.sent, "last": self.last, "boot": self._last_boot, "fault": self.fault}
        try:
            documents.save(self._storage, f"{_STATE}{self.id}.json", state)
        except OSError as error:
            return error
        return None

    def get(self, sequence: int) -> "dict[str, Any] | None":
        for record in self.read(sequence, sequence):
            return record
        return None

    def read(self, first: int, last: int) -> "Iterator[dict[str, Any]]":
        """The records from `first` to `last` that it still has."""
        if self.newest and self.newest["sequence"] == first <= last:
            yield self.newest  # the usual case, which needs no reading
            return
        for start, following in list(zip(self._firsts, self._firsts[1:] + [self.last + 1])):
            if first < following and start <= last:
                # A write that was reported as failed may still have left its record behind.
                yield from self._segment(start, max(first, start), min(last, following - 1))

    def _resume(self, start: int, is_counted: bool) -> int:
        """Reopen the last segment, and return the highest record number that it has used."""
        stride, offsets, is_whole = self._index(start)
        last = start + len(offsets) - 1
        for record in self._segment(start, last, last):
            self.newest, self._segment_open = record, is_whole and stride == _STRIDE
        # Without a saved count, a damaged end may be a result that was shown: skip its number.
        return last if is_whole or is_counted else last + 1

    def _write(self, record: "dict[str, Any]") -> None:
        sequence, earlier = record["sequence"], None
        if self._segment_open and sequence - self._firsts[-1] < SEGMENT_RECORDS:
            start = self._firsts[-1]
            earlier = self.newest if (sequence - start) % _STRIDE else self._decode(start, 1, None)
        body = bytearray()
        delta_codec.encode(record, earlier, body)
        if len(body) > _MAX_RECORD_BYTES:
            raise FaultError("record_too_large", "The result is too large: use fewer targets.")
        framed = struct.pack(_FRAME, len(body), crc32(body)) + body
        if earlier:
            self._storage.append(_segment_name(start), framed)
            return
        self._storage.replace(_segment_name(sequence), _FORMAT + framed)
        if sequence not in self._firsts:
            self._firsts.append(sequence)
        self._segment_open = True

    def _index(self, start: int) -> "tuple[int, list[int], bool]":
        """A segment's stride, where its records start, and whether it ends with the last one."""
        name, offset = _segment_name(start), 1
        offsets: list[int] = []
        try:
            size = self._storage.size(name)
            with self._storage.reader(name) as file:
                stride = {_FORMAT: _STRIDE, _UNSTRIDED_FORMAT: SEGMENT_RECORDS}.get(file.read(1), 0)
                while stride and offset + _FRAME_BYTES < size and len(offsets) < SEGMENT_RECORDS:
                    file.seek(offset)
                    end = offset + _FRAME_BYTES + struct.unpack("<H", file.read(2))[0]
                    if not offset + _FRAME_BYTES < end <= size:
                        break
                    offsets.append(offset)
                    offset = end
        except OSError:  # a bad block must not keep the other segments from being sent
            return 0, [], False
        return stride, offsets, offset == size

    def _segment(self, start: int, first: int, last: int) -> "Iterator[dict[str, Any]]":
        stride, offsets, _ = self._index(start)
        if not offsets:
            return
        record = None
        for i in range((first - start) // stride * stride, min(len(offsets), last + 1 - start)):
            if i and not i % stride:
                record = self._decode(start, 1, None)
            record = self._decode(start, offsets[i], record) if record or not i else None
            if record and record["sequence"] != start + i:  # a corrupted length hid a record
                return
            if record and start + i >= first:
                yield record

    def _decode(self, start: int, offset: int, earlier: "Any") -> "dict[str, Any] | None":
        """The file is closed between records, because a reader may pause or never finish."""
        try:
            with self._storage.reader(_segment_name(start)) as file:
                file.seek(offset)
                length, checksum = struct.unpack(_FRAME, file.read(_FRAME_BYTES) or bytes(6))
                body = file.read(min(length, _MAX_RECORD_BYTES))
        except OSError:
            return None
        return delta_codec.decode(iter(body), earlier) if body and crc32(body) == checksum else None

    def _drop_oldest(self) -> bool:
        if len(self._firsts) < 2 or self._firsts[1] - 1 > self.sent:
            return False
        self._storage.remove(_segment_name(self._firsts[0]))
        self._firsts.pop(0)
        return True
