"""The background service of `collect` and `serve`: the collector and its subscribers."""
