"""How well a model does on groups that it has not seen."""
