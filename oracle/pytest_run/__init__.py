"""The part of the pytest plugin that `--backends` turns on: a thin shell on the engine."""
