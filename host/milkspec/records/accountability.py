"""Whatever changes the records or a head by hand is logged with a name and a reason."""

from milkspec_head.errors import MilkspecError

_MAX_CHARACTERS = 500


def checked_who_and_why(who: str, why: str) -> tuple[str, str]:
    """Check a name and a reason for the log, and return each on one line."""
    who, why = (" ".join(text.split()) for text in (who, why))
    if not who or not why:
        raise MilkspecError("Give your name and a reason: both go in the log.")
    if max(len(who), len(why)) > _MAX_CHARACTERS or not (who + why).isprintable():
        raise MilkspecError(
            f"The name and the reason may each have up to {_MAX_CHARACTERS} printable characters."
        )
    return who, why
