"""Networks that need the `deep` extra. Import one only after `extras.require_extra`."""
