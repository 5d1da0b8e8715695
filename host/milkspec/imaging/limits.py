"""Size limits for images, so that a wrong file is refused at once."""

from milkspec_head.errors import MilkspecError

MAX_FILES = 20_000
MAX_PIXELS = 80_000_000
MAX_PICTURE_BYTES = 500_000_000
MAX_HEADER_BYTES = 1_000_000
MAX_BANDS = 4096
MAX_CUBE_VALUES = 4_000_000_000


def check_limit(name: object, size: int, most: int, unit: str) -> None:
    if size > most:
        raise MilkspecError(
            f"{name} is past the limit of {most:,} {unit}: crop it, or leave it out."
        )


def check_option(option: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        raise MilkspecError(f"Give --{option} from {lowest:,} to {highest:,}, not {value}.")
