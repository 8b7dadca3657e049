"""Simulated rounding errors: how much a correct kernel may err at each node of a model.

A model is run with these errors added, to measure how far they move each element of its outputs.
Sizes are standard deviations, in units of `u`, the unit roundoff.
"""

import functools
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from oracle.core.model import Node
from oracle.judge import op_table as ops

# Errors are made this much larger than real ones. See `model_bound.PATTERNS`.
AMPLIFICATION = 16
# One rounding is uniform within u, and so has a deviation of about u/2.
ROUNDING = 0.5
# Libraries promise their elementary functions to about two units in the last place.
FUNCTION = 4.0
# An error in the activations has the effect of one in these weights, and is cheaper to draw.
LARGE_WEIGHT = 2**16
# A sum of n equal terms is off by at most n·u/2, and a bound is at least 12 deviations wide.
DRIFT = 1 / 24


class Kernel(NamedTuple):
    """The errors of one kind of op."""

    # Which inputs get an error, which is how cancellation inside the op comes to count.
    inputs: Literal["none", "first", "all"] = "all"
    # Whether errors grow with the root of the number of terms, as in a sum taken one by one.
    sums: bool = False
    # An output's error beyond one rounding.
    extra: float = 0.0
    # An output's error is relative to its own size plus this.
    floor: Literal["", "one", "state", "input", "typical"] = ""
    # Whether it is exact on numbers with few digits, such as indices and masks.
    exact_on_short: bool = False
    # Whether it computes coordinates, whose error grows with the size of the image.
    samples: bool = False


EXACT = Kernel("none")
SELECTS = Kernel("first")
# It compares overlaps with a threshold, and scores with each other.
SUPPRESSES = Kernel("all")
# Integers and bools, by their names, that no error is to change.
Decisions = dict[str, np.ndarray]
# By the kinds of `op_table.ARITHMETIC`.
KERNELS = {
    "exact": EXACT,
    "random": EXACT,
    "ranking": SELECTS,
    "suppression": SUPPRESSES,
    "range": Kernel("none", floor="typical", exact_on_short=True),
    "one rounding": Kernel(exact_on_short=True),
    "sum": Kernel(sums=True, exact_on_short=True),
    "weighted sum": Kernel(sums=True),
    "power": Kernel("first", extra=FUNCTION),
    "softmax": Kernel("first", sums=True, extra=FUNCTION),
    "log of a sum": Kernel("first", sums=True, extra=FUNCTION, floor="one"),
    # These are computed from terms near 1, so their error does not shrink with the result.
    "function near 1": Kernel("first", extra=FUNCTION, floor="one"),
    "gate": Kernel("first", extra=FUNCTION, floor="input"),
    # A gate has such an error too, and it multiplies the state.
    "recurrence": Kernel(sums=True, extra=FUNCTION, floor="state"),
    "resampling": Kernel("none", floor="typical", samples=True),
    "fourier": Kernel(sums=True, extra=FUNCTION, floor="typical"),
    "compound": Kernel(sums=True, extra=FUNCTION),
}


def kernel_of(node: Node) -> Kernel:
    is_nearest = node.op == "Resize" and node.attributes.get("mode", "nearest") == "nearest"
    if node.computes_sizes or is_nearest or (node.is_view and not node.is_in_place):
        return EXACT
    return KERNELS[ops.arithmetic_of(node.op)]


def is_inexact(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fc" and value.size > 0


def typical(array: np.ndarray) -> float:
    """The median magnitude, without zeros. A few large elements do not move it."""
    sizes = np.abs(array.ravel()[:: array.size // 4099 + 1])
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    return float(np.median(sizes.astype("float64"))) if sizes.size else 0.0


def _largest(value: Any) -> float:
    return float(np.abs(value).max(initial=0, where=np.isfinite(value))) if is_inexact(value) else 0


def _drift(node: Node, terms: float, first: np.ndarray) -> float:
    """Terms that differ by less than the sum's last digit, as in a flat image, round alike."""
    if terms * DRIFT < 1 or ops.plain_name(node.op) in ops.CONVOLUTIONS | ops.PRODUCTS:
        return 0.0
    places, shares = np.arange(0, first.size, first.size // 1021 + 1), []
    # The next term is the next element, or with channels last, that of the next pixel.
    for step in (1, *first.shape[-1:]):
        one, other = first.flat[places], first.flat[(places + step) % first.size]
        with np.errstate(all="ignore"):
            shares.append(np.mean(np.abs(other / one - 1) < terms * 2.0**-23))
    return DRIFT * terms * float(max(shares))


def count_terms(node: Node, inputs: list[np.ndarray], output: np.ndarray) -> float:
    """About how many terms one element of the output is a sum of."""
    name, first = ops.plain_name(node.op), inputs[0]
    sizes = sorted((each.size for each in inputs), reverse=True)
    if name in ops.BATCH_NORMS:
        return 1
    if name in ops.CONVOLUTIONS | ops.PRODUCTS and len(sizes) > 1:
        # Exact for a product of matrices. A convolution has a weight for each term and channel.
        per_channel = inputs[1].size / max(inputs[1].shape, default=1)
        per_channel = per_channel if name in ops.CONVOLUTIONS else 1
        return max(math.sqrt(sizes[0] * sizes[1] / output.size), per_channel)
    if name in ops.GROUP_NORMS:
        return first.size / len(first)
    if sizes[0] > output.size and len(inputs) == 1:
        return sizes[0] / output.size
    return max(first.shape, default=1)


@dataclass
class Errors:
    """One pattern of rounding errors. With the other `sign`, each error is the opposite."""

    seed: int
    sign: int
    # Node -> the number of terms in its sums.
    terms: dict[str, float]
    weights: Collection[str]
    # The axes of an image's height and width.
    spatial: slice
    decided: Decisions = field(default_factory=dict)
    _random: np.random.Generator = field(init=False)
    # Each sum with a constant -> the magnitudes of the constants that have been added to it.
    _addends: dict[str, Any] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)

    def before(self, node: Node, arguments: dict[str, Any]) -> dict[str, Any]:
        kernel = kernel_of(node)
        names = {"none": [], "first": node.inputs[:1], "all": node.inputs}[kernel.inputs]
        moved = dict(arguments)
        for name in names:
            value, is_weight = arguments.get(name, 0), name in self.weights
            written = node.is_in_place and name == node.inputs[0]
            if written or not is_inexact(value) or (is_weight and np.size(value) > LARGE_WEIGHT):
                continue
            assert isinstance(value, np.ndarray)
            # A softmax subtracts the largest input first, so its sum does not spread that error.
            sums = kernel.sums and kernel.inputs == "all"
            size = self._size(value, self.terms.get(node.name, 1) if sums else 0, 0)
            # Zeros tie too, and a backend may break a tie either way.
            ranks = kernel is SELECTS or kernel is SUPPRESSES
            floor = math.sqrt(np.finfo(value.dtype).smallest_normal) if ranks else 0
            # A constant scalar, such as an exponent or a bound, is not computed.
            spares = kernel.exact_on_short or (is_weight and value.size == 1)
            moved[name] = self._moved(value, size, floor, spares)
        return moved

    def after(self, node: Node, arguments: dict[str, Any], results: list[Any]) -> list[Any]:
        kernel, named = kernel_of(node), zip(node.outputs, results, strict=True)
        results = [self.decided[x].copy() if x in self.decided else each for x, each in named]
        if kernel is EXACT or kernel is SELECTS:
            return results
        first = next(filter(is_inexact, arguments.values()), np.zeros(()))
        moved = list(results)
        for place, value in enumerate(results):
            if not is_inexact(value):
                continue
            extra = kernel.extra
            if kernel.samples:
                extra = ROUNDING * max(*first.shape[self.spatial], *value.shape[self.spatial], 2)
            floor: Any = float(kernel.floor == "one")
            if ops.plain_name(node.op) in ops.ADDITIONS:
                floor = self._regrouped(node, arguments)
            if kernel.floor == "typical":
                floor = typical(value)
            if kernel.floor == "input":
                # One half of a gated linear unit's input is the other's gate.
                floor = np.abs(first) if first.shape == value.shape else _largest(first)
            if kernel.floor == "state":
                states = [arguments.get(x) for x in node.inputs[1:] if x not in self.weights]
                floor = max([1, *map(_largest, states if not node.has_body else ())])
            terms = self.terms.get(node.name, 1) * kernel.sums
            size = self._size(value, terms, extra + _drift(node, terms, first))
            moved[place] = self._moved(value, size, floor, kernel.exact_on_short)
            if node.is_in_place:
                value[...], moved[place] = moved[place], value
        return moved

    def _regrouped(self, node: Node, arguments: dict[str, Any]) -> Any:
        """An optimiser may add two constants first, and that rounds at the size of the earlier."""
        constants = [value for name, value in arguments.items() if name in self.weights]
        constants += [x for x in [node.attributes.get("other")] if isinstance(x, int | float)]
        if len(constants) != 1:
            return 0.0
        earlier = next((self._addends[name] for name in node.inputs if name in self._addends), 0.0)
        own = np.asarray(np.abs(constants[0]), "float32")
        # A mask's fill hides its element, and leaves no digits to lose.
        self._addends[node.outputs[0]] = earlier + np.where(own < 2**24, own, 0)
        return earlier

    def _size(self, value: np.ndarray, terms: float, extra: float) -> float:
        own = _unit(value)
        # Inside an op, float16 is taken to be computed in float32. The k-th of n roundings in a
        # sum is relative to k terms, which makes about a third of the root of n in all.
        return ROUNDING * own + min(own, 2.0**-24) * (math.sqrt(terms) / 3 + extra)

    def _moved(
        self, value: np.ndarray, size: float, floor: Any = 0.0, spares_short: bool = False
    ) -> np.ndarray:
        magnitude = np.abs(value).astype(np.promote_types(value.real.dtype, "float32"), copy=False)
        # These are most of a check's time, so each step is in place, and is left out if it can be.
        error, limit = np.asarray(magnitude), np.finfo(value.dtype).max / 4
        # The lowest finite number stands for minus infinity in a mask, and must stay as it is.
        stays = None if error.max() < limit else ~(error < limit)
        if spares_short and value.dtype.kind == "f":
            stays = self._is_short(value) if stays is None else stays | self._is_short(value)
        if _unit(value) >= 2.0**-11:
            # Below its least normal number, the steps of float16 stop shrinking.
            floor = floor + np.float32(2.0**-14) * (error > 0)
        if np.ndim(floor) or floor:
            error += floor
        if stays is not None:
            np.copyto(error, 0, where=stays)
        error *= self.sign * AMPLIFICATION * size
        if value.dtype.kind == "c":
            error = self._scattered(error.copy()) + 1j * self._scattered(error)
        else:
            error = self._scattered(error)
        # In the same layout, which a later view may rely on.
        return np.add(value, error, out=np.empty_like(value), casting="same_kind")

    def _is_short(self, value: np.ndarray) -> np.ndarray:
        """Where a number has so few binary digits that no rounding is likely to have made it."""
        digits = min(16, np.finfo(value.dtype).nmant - 3)
        single = value.astype("float32", copy=False)
        return (single.view("uint32") & (2 ** (24 - digits) - 1) == 0) & (single == value)

    def _scattered(self, sizes: np.ndarray) -> np.ndarray:
        """Each times a normal number, in place."""
        table, flat = _normal_numbers(), sizes.ravel(order="K")
        start, length = int(self._random.integers(len(table) // 2)), len(table) // 2
        for offset in range(0, flat.size, length):
            block = flat[offset : offset + length]
            block *= table[start : start + len(block)]
        return sizes


def _unit(value: np.ndarray) -> float:
    return float(np.finfo(value.dtype).eps) / 2


@functools.cache
def _normal_numbers() -> np.ndarray:
    """Drawing fresh ones would cost more than running the model. Half the length is a prime."""
    return np.random.default_rng(0).standard_normal(2 * 1_000_003, "float32")
