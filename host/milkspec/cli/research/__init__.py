"""Commands that use, study and export models away from a head."""
