"""A quantised graph as one run saw it: its nodes, and the value that each tensor had."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oracle.judge.quanta import Arithmetic

Array = np.ndarray
Compute = Callable[..., Array]


class Undefined(Exception):
    """The oracle cannot compute this node, so it gives no verdict on it."""


@dataclass(frozen=True)
class Operand:
    """A tensor as one node reads or writes it. Its real value is `(stored - zero) * scale`."""

    name: str
    dtype: np.dtype
    # None for a float, and for integers that a node takes as they are. Both broadcast.
    scale: Any = None
    zero: Any = 0.0

    @property
    def is_narrow(self) -> bool:
        """Whether it holds quantised numbers, and not floats, sums or indices."""
        return self.dtype.kind in "iu" and self.dtype.itemsize <= 2

    @property
    def limits(self) -> tuple[int, int] | None:
        """Where a result saturates."""
        if self.scale is None or not self.is_narrow:
            return None
        return np.iinfo(self.dtype).min, np.iinfo(self.dtype).max

    @property
    def step(self) -> Any:
        """The real size of a quantum."""
        return 1.0 if self.scale is None else self.scale

    def real(self, stored: Array) -> Array:
        wide = np.asarray(stored, np.float64)
        return wide if self.scale is None else (wide - self.zero) * self.scale

    def stored(self, real: Array) -> Array:
        """Neither rounded nor clamped."""
        return real if self.scale is None else real / self.scale + self.zero


@dataclass
class QuantisedNode:
    name: str
    op: str
    arithmetic: Arithmetic
    # From the real values of the inputs to that of the output.
    compute: Compute
    inputs: list[Operand]
    output: Operand
    # A fused activation. It never decreases.
    activation: Compute = lambda y: y
    # Other right ways to compute it, where a coordinate is close to a tie.
    alternatives: Sequence[Compute] = ()
    # Whether it takes a range from its first input in each run. If its output is a float, it
    # quantises that input inside, where it cannot be read.
    is_dynamic: bool = False
    # From the stored inputs, what 16-bit sums of pairs add to the result, if a kernel may use them.
    pair_error: Compute | None = None
    # Quanta beyond the usual bound, where the format itself states a lower accuracy.
    extra_quanta: float = 0.0
    # Why a result beyond the bound would not prove a bug. Empty if it would.
    doubt: str = ""

    @property
    def is_integer(self) -> bool:
        return any(each.is_narrow for each in self.inputs)

    @property
    def is_hybrid(self) -> bool:
        return self.is_dynamic and not self.output.is_narrow

    def __call__(self, *real: Array, compute: Compute | None = None) -> Array:
        """The real result before the fused activation."""
        try:
            with np.errstate(all="ignore"):
                return np.asarray((compute or self.compute)(*real))
        except Exception as error:
            raise Undefined(
                f"the oracle cannot compute the node {self.name} ({self.op}): {str(error)[:200]}"
            ) from None


@dataclass
class Recording:
    nodes: list[QuantisedNode]
    # As stored: constants, inputs, and what the runtime computed.
    values: dict[str, Array]
    inputs: list[str]
    outputs: list[str]
    # What the runtime returns when no other tensor is read. It should equal the recorded outputs.
    results: list[Array]
    # Each tensor's place among the outputs of a repro script.
    places: dict[str, int] = field(default_factory=dict)
    # Integers and bools that depend on rounded values, and are taken as the runtime had them.
    unfollowed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.producers = {node.output.name: node for node in self.nodes}

    def is_weight(self, operand: Operand) -> bool:
        """Whether it is a constant that the quantiser has rounded."""
        constant = operand.name not in self.producers and operand.name not in self.inputs
        return constant and (operand.is_narrow or operand.scale is not None)

    def leading_to(self, names: Iterable[str]) -> list[QuantisedNode]:
        """The nodes that these tensors depend on, in order."""
        needed = set(names)
        for node in reversed(self.nodes):
            if node.output.name in needed:
                needed.update(each.name for each in node.inputs)
        return [node for node in self.nodes if node.output.name in needed]

    def is_faithful(self, place: int) -> bool:
        """Whether reading the other tensors left this output as it was."""
        return np.array_equal(self.results[place], self.values[self.outputs[place]], equal_nan=True)


def along(values: Any, axis: int, rank: int) -> Array:
    """Scales or zero points, shaped to broadcast along `axis`."""
    wide = np.asarray(values, np.float64)
    if wide.size == 1 or rank == 0:
        return wide.reshape(())
    return wide.reshape([-1 if each == axis % rank else 1 for each in range(rank)])


def undefined(*inputs: Array, reason: str = "it has no definition of this op") -> Array:
    raise NotImplementedError(reason)
