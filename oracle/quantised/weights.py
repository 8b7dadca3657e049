"""The second question, weight by weight: is each the nearest that can be stored to the source's?

One that is takes the source's values, so the graph can then be held to the source as tightly as
one in float32 is, however few bits it has.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from oracle.judge import quanta
from oracle.quantised.counterparts import FIRST_SAMPLE, sample_of
from oracle.quantised.graph import Array, Operand, QuantisedNode, Recording

# A smaller weight may be near one of the source's by chance.
LEAST_ELEMENTS = 16
# The cosine from which a weight may be one of the source's, and from which it surely is.
RELATED, SAME = 0.5, 0.9
# A scale may itself be stored in float16.
SCALE_ERROR = 2.0**-10
# What a converter's float32 arithmetic may add to a rounding, in quanta.
SLACK = 2.0**-8
# Weights of fewer quanta than this, in the root mean square, are mostly rounding.
COARSE = 2


class Restored(NamedTuple):
    """The source's values of a weight, times any factor that a converter has folded into it."""

    values: Array
    # The share by which those factors may be off. It broadcasts to `shape`, the source's own.
    doubt: Array
    shape: tuple[int, ...]

    def varied(self, signs: Array) -> Array:
        factors = 1 + self.doubt * signs
        return (self.values.reshape(self.shape) * factors).reshape(self.values.shape)


class Moved(NamedTuple):
    """A weight that is one of the source's, and has not been rounded to the nearest."""

    node: QuantisedNode
    message: str


@dataclass
class Weights:
    # By the names of the graph's constants.
    restored: dict[str, Restored] = field(default_factory=dict)
    moved: list[Moved] = field(default_factory=list)

    @property
    def fault(self) -> Moved | None:
        """A method such as GPTQ moves all matrices on purpose, and a fault moves a few."""
        matrices = sum(_rank(each.shape) > 1 for each in self.restored.values())
        return self.moved[0] if self.moved and len(self.moved) <= max(matrices, 1) else None


def match_weights(recording: Recording, source: Iterable[Array]) -> Weights:
    by_size, found, seen = defaultdict(list), Weights(), set()
    for each in source:
        by_size[each.size].append(each.squeeze())
    for node in recording.leading_to(recording.outputs):
        for operand in filter(recording.is_weight, node.inputs):
            stored = recording.values[operand.name]
            if operand.name in seen or stored.size < LEAST_ELEMENTS:
                continue
            seen.add(operand.name)
            real = operand.real(stored)
            cosine, right = _nearest(real, by_size[stored.size])
            if cosine < RELATED:
                continue
            weight = _Weight(operand, stored, real, right)
            if restored := weight.restored():
                found.restored[operand.name] = restored
            elif cosine > SAME and right.ndim > 1 and not weight.may_be_fair:
                # A vector may have had a shift folded into it, as a bias has a batch norm's.
                found.moved.append(Moved(node, weight.problem()))
    return found


def _nearest(real: Array, candidates: Sequence[Array]) -> tuple[float, Array]:
    """With its axes in the order of `real`."""
    places = sample_of(real.size)[:FIRST_SAMPLE]
    own, found = np.nan_to_num(real.flat[places], posinf=0, neginf=0), [(0.0, 0.0, real)]
    for each in candidates:
        for axes in itertools.permutations(range(each.ndim)):
            theirs = each.transpose(axes).flat[places].astype(np.float64)
            with np.errstate(all="ignore"):
                cosine = own @ theirs / (np.linalg.norm(own) * np.linalg.norm(theirs))
            if cosine >= RELATED:
                found.append((cosine, float(np.linalg.norm(own - theirs)), each.transpose(axes)))
    # The gains of two norms may differ only in size.
    best = max(each[0] for each in found)
    cosine, _, right = min((x for x in found if x[0] > best - 1e-3), key=lambda each: each[1])
    return cosine, right


def _rank(shape: Sequence[int]) -> int:
    return sum(size > 1 for size in shape)


class _Weight:
    """All its arrays have the shape of the source's weight."""

    def __init__(self, operand: Operand, stored: Array, real: Array, right: Array) -> None:
        def shaped(array: Array) -> Array:
            return np.broadcast_to(array, real.shape).reshape(right.shape)

        self._shape, self._right, self._real = real.shape, right, shaped(real)
        self._quantum = shaped(np.maximum(np.abs(operand.quantum(real)), np.finfo("f").tiny))
        # A converter may raise a number that would vanish to the least that it can store.
        self._allowed = quanta.ROUNDING * self._quantum + (operand.half or (0, 0))[1]
        self._scale_error = 0.0 if operand.half else SCALE_ERROR
        # At either end of its range, a weight stands for all that is beyond. A scale's sign says
        # on which side that is.
        self._outward: Array | int = 0
        # Set if it fits the source's wherever its factors can be told.
        self.may_be_fair = False
        if not operand.half:
            ends = (stored >= stored.max()) * 1 - (stored <= stored.min() + _is_symmetric(stored))
            self._outward = shaped(ends * np.sign(operand.step))

    def restored(self) -> Restored | None:
        right = self._right
        excess = self._excess(right, 0.0)
        if excess.max() <= SLACK:
            # A larger factor would have taken several elements across a tie.
            unseen = 8 * self._typical_step(right) / right.size
            return self._as_restored(right, np.full([1] * right.ndim, unseen))
        if self._is_confined(self._excess(right, 0.02 if self._scale_error else 0.0) > 0.1):
            return None
        # A converter folds a scale, or a batch norm, into the weights before it rounds them.
        axes = range(right.ndim) if right.ndim > 1 else ()
        for kept in ((), *itertools.combinations(axes, 1), *itertools.combinations(axes, 2)):
            if 4 * sum(right.shape[axis] for axis in kept) > right.size:
                # With so many factors, anything fits.
                continue
            fitted, doubt = self._fitted(kept)
            is_coarse = self._is_coarse(kept)
            if ((self._excess(fitted, 5 * doubt) <= SLACK) | is_coarse).all():
                self.may_be_fair = True
                return None if is_coarse.any() else self._as_restored(fitted, 2 * doubt)
        return None

    def problem(self) -> str:
        excess = self._excess(self._right, 0.0)
        worst = np.unravel_index(excess.argmax(), excess.shape)
        return (
            f"{(excess > SLACK).sum()} of its {excess.size} weights are not the nearest that can "
            f"be stored to the source's. At {[*map(int, worst)]}, {self._right[worst]:.6g} became "
            f"{self._real[worst]:.6g}, where a step is {self._quantum[worst]:.3g}"
        )

    def _excess(self, right: Array, share: Array | float) -> Array:
        """In quanta, beyond a rounding and that `share` of each value."""
        with np.errstate(all="ignore"):
            error = right - self._real
            distance = np.where(error * self._outward > 0, 0, np.abs(error))
            distance -= self._allowed + (share + self._scale_error) * np.abs(right)
            # A number beyond float16's range has become infinite, or the largest one.
            is_beyond = (np.abs(right) > -quanta.FILL) & (self._scale_error == 0)
            return np.where(is_beyond, 0, np.nan_to_num(distance / self._quantum, nan=np.inf))

    def _is_confined(self, is_off: Array) -> bool:
        """Whether a few rows are clearly off and all others right, which no folding gives."""
        for axis in range(is_off.ndim if is_off.ndim > 1 else 0):
            rows = np.moveaxis(is_off, axis, 0).reshape(is_off.shape[axis], -1).any(1)
            if 0 < rows.sum() <= rows.size / 16:
                return True
        return False

    def _is_coarse(self, kept: Sequence[int]) -> Array:
        """The places on these axes whose weights are so small that rounding hides their factor."""
        squares = np.square(self._real / self._quantum, dtype=np.float64)
        found = np.zeros([1] * squares.ndim, bool)
        for axis in kept:
            others = tuple(each for each in range(squares.ndim) if each != axis)
            is_used = self._right.any(others, keepdims=True)
            found = found | (is_used & (squares.mean(others, keepdims=True) < COARSE**2))
        return found

    def _fitted(self, kept: Sequence[int]) -> tuple[Array, Array]:
        """Times one factor for each place on each of these axes, and the deviation of those."""
        fitted, variance = self._right.astype(np.float64), np.zeros([1] * self._right.ndim)
        trust = np.square(self._quantum.min() / self._quantum) * (self._outward == 0)
        for turn in range(1 if len(kept) < 2 else 8):
            for axis in kept or [fitted.ndim]:
                others = tuple(each for each in range(fitted.ndim) if each != axis)
                size = (trust * fitted * fitted).sum(others, keepdims=True)
                agreement = (trust * fitted * self._real).sum(others, keepdims=True)
                factor = np.divide(agreement, size, np.ones_like(size), where=size > 0)
                fitted = fitted * factor
                if not turn:
                    # A rounding has a variance of 1/12.
                    known = size * np.square(factor / self._quantum.min()) * 12
                    variance = variance + 1 / np.maximum(known, 1)
        return fitted, np.sqrt(variance)

    def _typical_step(self, right: Array) -> float:
        sizes = np.abs(right) / self._quantum
        return 1 / max(float(sizes.mean(where=np.isfinite(sizes))), 1)

    def _as_restored(self, values: Array, doubt: Array) -> Restored:
        restored = np.ascontiguousarray(values, np.float32).reshape(self._shape)
        return Restored(restored, doubt.astype(np.float32), values.shape)


def _is_symmetric(stored: Array) -> int:
    """Whether -127 may be an end of the range, though some channels have reached -128."""
    return int(stored.dtype == np.int8 and stored.min() == -128)
