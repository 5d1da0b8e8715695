"""Calibrating for an intake, where most milk is unwatered, from a table where most is watered."""
