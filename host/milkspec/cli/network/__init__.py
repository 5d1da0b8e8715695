"""Commands for brokers and for what heads publish."""
