"""What is known of a quantised graph: in a cell, and in a whole model."""

from typing import Literal

import numpy as np
from msgspec import Struct

from oracle.core.verdict import Verdict

INT8 = "int8"
# The parameters that a case has in int8.
SCHEME, PER_CHANNEL = "int8_scheme", "int8_per_channel"
# How the signature of a wrong value starts. A node did not compute what the graph says; it did so
# but for the 16-bit sums of some CPUs; or the graph is no fair quantisation of its source.
KERNEL, SATURATION, UNFAIR = "kernel", "saturation", "unfair"

# The worst first.
Answer = Literal["bug", "bad calibration", "saturation", "not verified", "honest loss"]


class Evidence(Struct):
    """About one output of a quantised graph."""

    # On the nodes that lead to it. Unverified if one of them stayed in float.
    kernels: Verdict
    # How far from the source quantisation can have moved each element. None if that is not known.
    bound: np.ndarray | None = None


class Cost(Struct):
    """The error at a model's outputs if only this layer is rounded, relative to their size."""

    node: str
    op: str
    error: float


class Clipped(Struct):
    """A tensor whose values do not fit in its range."""

    node: str
    op: str
    range: tuple[float, float]
    seen: tuple[float, float]
    # The share of its elements that clip, and the relative error that this makes in it.
    share: float
    error: float


class Diagnosis(Struct):
    """Why a quantised model differs from its source. Errors are relative, at the outputs."""

    answer: Answer
    # The node at fault.
    node: str = ""
    op: str = ""
    # In all; and what rounding, clipping and this CPU's saturation would each make alone.
    error: float | None = None
    rounding: float | None = None
    clipping: float | None = None
    saturation: float | None = None
    # Each with the worst first.
    clipped: list[Clipped] = []
    costs: list[Cost] = []
