"""The errors that milkspec raises on purpose. Each message says what to do."""

# Not every MicroPython build has these in `errno`.
NO_SUCH_FILE = 2
NO_SPACE = 28
_READ_ONLY = 30


class MilkspecError(Exception):
    """The base class. A command prints its message without a traceback."""


class FaultError(MilkspecError):
    """Something on a head went wrong or was refused; `code` names it for programs."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class SensorError(FaultError):
    """The sensor gave no measurement that can be trusted."""


def refusal(message: str) -> FaultError:
    """The error for a wrong request. Nothing is wrong with the head itself."""
    return FaultError("bad_request", message)


def fault_of(error: Exception) -> FaultError:
    """Convert any error to a `FaultError`, which the head can report before it continues."""
    if isinstance(error, FaultError):
        return error
    if isinstance(error, OSError):
        number = error.args[0] if error.args else None
        if number == NO_SPACE:
            return FaultError(
                "storage_full",
                "The head's storage is full: connect the head to a broker, or free some space.",
            )
        if number == _READ_ONLY:
            return FaultError(
                "storage_read_only",
                "The head's storage is read-only: restart the head, and replace its card if this "
                "happens again.",
            )
        return FaultError("storage", f"The head's storage failed ({error}).")
    return FaultError("failed", f"The head could not do that ({error!r}).")
