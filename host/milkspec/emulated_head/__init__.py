"""The real head on the emulated sensor, under CPython or MicroPython."""
