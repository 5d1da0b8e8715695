"""The error for arrays and settings that cannot be used."""

from milkspec_head.errors import MilkspecError


class InputError(MilkspecError, ValueError):
    """Also a ValueError, which is what callers of numpy and scikit-learn expect."""
