"""The two reasons why an output may have no value."""

from collections.abc import Sequence

import numpy as np


class NoResult(Exception):
    """Raised by a kernel; from there on it travels through the graph in place of a value."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Unverified(NoResult):
    """The interpreter cannot tell what Core ML would compute.

    Where a vague definition is the only cause, `readings` holds the output under each reading.
    """

    def __init__(self, reason: str, readings: Sequence[np.ndarray] = ()) -> None:
        super().__init__(reason)
        self.readings = tuple(readings)


class Invalid(NoResult):
    """The program breaks MIL's own rules on these inputs."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Invalid(reason)
