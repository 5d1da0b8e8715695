"""How a database of an earlier release becomes the one that `schema` describes."""
