"""Keeps what the heads publish."""

from milkspec.records.collector.loop import Collector

__all__ = ["Collector"]
