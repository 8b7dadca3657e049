"""The part of the pytest plugin that `--backends` turns on.

The hooks are imported here for `-p oracle.plugin`, where plugins are not loaded by themselves.
"""

from pytest_op_oracle import pytest_addoption, pytest_configure

__all__ = ["pytest_addoption", "pytest_configure"]
