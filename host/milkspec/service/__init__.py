"""What runs for months behind `collect` and `serve`: the collector, and all that listens to it."""
