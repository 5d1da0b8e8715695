"""Commands that check heads and suppliers."""
