"""What is known of a graph in a lossy precision: in a cell, and in a whole model."""

from typing import Literal

import numpy as np
from msgspec import Struct

from oracle.core.verdict import Verdict

# The parameters that a quantised case has. Each starts with the name of its precision.
SCHEME, PER_CHANNEL = "{}_scheme", "{}_per_channel"
# The setting of a backend that lists the nodes which stay in float32.
FLOAT32 = "float32"
# How the signature of a wrong value starts. A node did not compute what the graph says; it did so
# but for the 16-bit sums of some CPUs; or the graph is no fair quantisation of its source.
KERNEL, SATURATION, UNFAIR = "kernel", "saturation", "unfair"

# The worst first.
Answer = Literal[
    "bug", "overflow", "bad calibration", "saturation", "not verified", "too lossy", "honest loss"
]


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
    # The names of the nodes that it is made of.
    nodes: list[str] = []


class OutputLoss(Struct):
    """How far one output is from the source's, on the user's inputs and without padding."""

    name: str
    # The root mean square of the error, over that of the right values. For integers, the share
    # that differs.
    error: float
    cosine: float | None = None
    # For logits: the share of the rows whose largest is the source's, and how many rows there are.
    agreement: float | None = None
    rows: int = 0
    # Whether it is only passed back to the next call.
    is_state: bool = False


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
    """Why a lossy model differs from its source. Errors are relative, at the outputs."""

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
    outputs: list[OutputLoss] = []
    # The mean of the user's own measure of loss.
    metric: float | None = None
    # How many of its constants have been rounded. A loop or a branch counts as one.
    weights: int = 0
    # After an overflow: the nodes that must have a wider range.
    out_of_range: list[str] = []


class SourceRun(Struct):
    """What one run of a lossy file is held to."""

    # In the file's order. With no source there are none.
    outputs: list[np.ndarray] = []
    # For each output, where it is read. None where all of it is.
    unpadded: list[np.ndarray | None] = []
    # What the file gave when no tensor was read, and how many calls that took since a reset.
    untouched: list[np.ndarray] = []
    calls: int = 1
    # An `.npz` file with all that the source computed on the way.
    activations: str = ""
    # Whether its ranges were made for these inputs; and whether it must at least not overflow.
    is_given: bool = True
    must_fit: bool = True
