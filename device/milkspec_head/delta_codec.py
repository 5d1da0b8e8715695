"""Delta encoding of JSON values, so that 2,000 results fit in a board's flash.

Every value starts with a base-128 number. An even one is a whole number's difference from the
earlier one; an odd one holds a kind and a length.
"""

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SAME = 1
_LIST = 3
_OBJECT = 5
_TEXT = 7  # then 1 + the bytes shared with the earlier text, or 0 for a scalar written as JSON


def encode(value: "Any", earlier: "Any", out: bytearray) -> None:
    if type(value) is int:
        step = value - _whole(earlier)
        _put(4 * step if step >= 0 else -4 * step - 2, out)
    elif type(value) is type(earlier) and value == earlier:
        _put(_SAME, out)
    elif isinstance(value, list):
        _put(len(value) << 3 | _LIST, out)
        for i, item in enumerate(value):
            encode(item, _baseline(value, i, earlier), out)
    elif isinstance(value, dict):
        earlier = earlier if isinstance(earlier, dict) else {}
        _put(_OBJECT, out)
        keys = sorted(value)
        encode(keys, sorted(earlier), out)
        for key in keys:
            encode(value[key], earlier.get(key), out)
    else:
        is_text = isinstance(value, str)
        text = (value if is_text else json.dumps(value)).encode()
        earlier_text = _text(earlier) if is_text else b""
        shared = 0
        while shared < min(len(text), len(earlier_text)) and text[shared] == earlier_text[shared]:
            shared += 1
        _put((len(text) - shared) << 3 | _TEXT, out)
        _put(shared + 1 if is_text else 0, out)
        out.extend(text[shared:])


def decode(source: "Iterator[int]", earlier: "Any") -> "Any":
    """The next value in `source`. Its unchanged parts are `earlier`'s own: do not alter them."""
    number = _take(source)
    if number & 1 == 0:
        return _whole(earlier) + (-((number + 2) >> 2) if number & 2 else number >> 2)
    kind, length = number & 7, number >> 3
    if kind == _SAME:
        return earlier
    if kind == _LIST:
        items: list[Any] = [None] * length  # appending would waste up to half of its memory
        for i in range(length):
            items[i] = decode(source, _baseline(items, i, earlier))
        return items
    if kind == _OBJECT:
        earlier = earlier if isinstance(earlier, dict) else {}
        return {key: decode(source, earlier.get(key)) for key in decode(source, sorted(earlier))}
    shared = _take(source) - 1
    rest = bytes([next(source) for _ in range(length)])
    return json.loads(rest) if shared < 0 else (_text(earlier)[:shared] + rest).decode()


def _baseline(items: "list[Any]", i: int, earlier: "Any") -> "Any":
    """The value to encode item `i` against. A frame is closest to the frame before it."""
    if i > 0 and isinstance(items[i - 1], list):
        return items[i - 1]
    return earlier[i] if isinstance(earlier, list) and i < len(earlier) else None


def _whole(value: "Any") -> int:
    return value if type(value) is int else 0


def _text(value: "Any") -> bytes:
    return value.encode() if isinstance(value, str) else b""


def _put(number: int, out: bytearray) -> None:
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)


def _take(source: "Iterator[int]") -> int:
    number = shift = 0
    while True:
        byte = next(source)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
        shift += 7
