"""The head's code, built for a Pi or a MicroPython board."""
