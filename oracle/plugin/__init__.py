"""The part of the pytest plugin that `--backends` turns on."""
