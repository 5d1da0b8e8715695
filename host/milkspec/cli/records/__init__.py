"""Commands that store, read and correct the records."""
