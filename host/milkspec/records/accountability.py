"""Whatever changes the records or a head by hand is logged with a name and a reason."""

from milkspec_head.errors import MilkspecError

_MAX_CHARACTERS = 500


def accounted_for(who: str, why: str) -> tuple[str, str]:
    """A name and a reason that are fit for a log: there, and on one line."""
    who, why = (" ".join(text.split()) for text in (who, why))
    if not who or not why:
        raise MilkspecError("Say who you are and why you do this: both go in the log.")
    if max(len(who), len(why)) > _MAX_CHARACTERS or not (who + why).isprintable():
        raise MilkspecError(f"Give who and why in up to {_MAX_CHARACTERS} printable characters.")
    return who, why
