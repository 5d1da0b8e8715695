"""Which inputs a model depends on, and how much each contributed to one result."""
