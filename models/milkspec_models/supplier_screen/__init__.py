"""Finds watering and skimming in a supplier's run of deliveries, where one tube cannot."""

from milkspec_models.supplier_screen.alerts import Assessment
from milkspec_models.supplier_screen.directions import Alert, Directions
from milkspec_models.supplier_screen.screen import SupplierScreen, screen_log

__all__ = ["Alert", "Assessment", "Directions", "SupplierScreen", "screen_log"]
