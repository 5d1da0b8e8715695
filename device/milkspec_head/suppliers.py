"""When two IDs are one supplier's. Heads and the host must agree on it."""

_DIGITS = "0123456789"


def supplier_key(supplier: str) -> str:
    """The same for `F017`, `f17` and ` F 017`. For comparing: show people the ID as it was typed.

    MicroPython changes the case of A to Z only, so a board tells other alphabets' cases apart.
    """
    key = ""
    for character in "".join(supplier.split()).upper():
        is_lone_zero = key[-1:] == "0" and (len(key) == 1 or key[-2] not in _DIGITS)
        key = (key[:-1] if is_lone_zero and character in _DIGITS else key) + character
    return key
