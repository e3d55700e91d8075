"""The Python interface, whose names `zcor` exports. The commands call it."""
