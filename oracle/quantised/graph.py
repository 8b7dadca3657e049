"""A lossy graph as one run saw it: its nodes, and the value that each tensor had."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oracle.judge.quanta import HALVES, Arithmetic, HalfFormat, spacing

Array = np.ndarray
Compute = Callable[..., Array]
# A constant with no more binary digits than these, such as 2 or 0.75, has not been rounded.
FEW_DIGITS = 4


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
    # Whether each block of it has a scale or a palette of its own.
    in_blocks: bool = False

    @property
    def half(self) -> HalfFormat | None:
        return HALVES.get(self.dtype.name)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f" or bool(self.half)

    @property
    def is_rounded(self) -> bool:
        """Whether a result loses digits when it is stored here."""
        return bool(self.limits or self.half)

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

    def quantum(self, real: Array) -> Any:
        """The distance from each of these values to the next that can be stored."""
        return spacing(real, self.half) if self.half else self.step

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
    # The share of each term that is lost where the format lets a kernel round its first input.
    term_error: float = 0.0
    # Whether it is a loop or a branch, whose own weights and roundings cannot be seen.
    has_body: bool = False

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
    # False where no inner tensor has a value, so that no kernel is in question.
    is_read: bool = True

    def __post_init__(self) -> None:
        self.producers = {node.output.name: node for node in self.nodes}
        for name in [each for each in self.outputs if each not in self.producers]:
            # It holds indices or a constant, which no rounding reaches.
            self.values[given := f"{name} as given"] = self.values[name]
            source, output = (Operand(x, self.values[name].dtype) for x in (given, name))
            node = QuantisedNode(name, "output", "convert", lambda x: x, [source], output)
            self.nodes.append(node)
            self.producers[name] = node

    def is_weight(self, operand: Operand) -> bool:
        """Whether it is a constant that has been rounded."""
        if operand.name in self.producers or operand.name in self.inputs:
            return False
        if operand.half:
            return not _is_short(self.values[operand.name], operand.half)
        return operand.is_narrow or operand.scale is not None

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


def _is_short(stored: Array, half: HalfFormat) -> bool:
    sample = np.asarray(stored.flat[:: stored.size // 64 + 1], np.float64)
    sample = sample[np.isfinite(sample) & (sample != 0)]
    has_few_digits = np.ldexp(np.frexp(sample)[0], FEW_DIGITS) % 1 == 0
    # Below its least normal number, a format has few digits to give.
    return bool((has_few_digits & (np.abs(sample) >= half.least / half.epsilon)).all())


def along(values: Any, axis: int, rank: int) -> Array:
    """Scales or zero points, shaped to broadcast along `axis`."""
    wide = np.asarray(values, np.float64)
    if wide.size == 1 or rank == 0:
        return wide.reshape(())
    return wide.reshape([-1 if each == axis % rank else 1 for each in range(rank)])


def unpacked(packed: Array, bits: int) -> Array:
    """Along the last axis, with the lowest bits of each byte first."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    return (packed[..., None] >> shifts & np.uint8(2**bits - 1)).reshape(*packed.shape[:-1], -1)


def undefined(*inputs: Array, reason: str = "it has no definition of this op") -> Array:
    raise NotImplementedError(reason)
