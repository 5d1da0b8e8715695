"""Runs the supplier screen on a centre's records, and sends its alerts to heads and MQTT."""
