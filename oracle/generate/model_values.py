"""Values of other kinds for a model's input, by what the input is for."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from oracle.core.model import Arrays
from oracle.core.precision import precision_of
from oracle.generate.model_inputs import resized
from oracle.generate.values import TIES

Shape = Sequence[int]
DENSE, BEYOND = "dense values", "an id beyond the table"


@dataclass
class Role:
    """What the graph does with an input."""

    # The sizes of the tables that its values index, the largest first.
    tables: list[int] = field(default_factory=list)
    # Whether it says where to write, so that a repeated value has no one right result.
    is_distinct: bool = False
    # Whether it is encoded as one-hot rows, which TensorFlow and ONNX do for any integer.
    is_one_hot: bool = False
    # Those of the tables that are weights.
    weights: list[np.ndarray] = field(default_factory=list)
    # The constants that its own values are compared with, such as the id of padding.
    special_ids: set[float] = field(default_factory=set)
    # The constants at which anything that is computed from it is tested or clamped.
    marks: set[float] = field(default_factory=set)
    # Whether something that is computed from it is rounded, so that ties matter.
    is_rounded: bool = False
    # Whether it is divided or parted into bits, as a hashed id, a time or a packed weight is, and
    # whether it may be a size or a count.
    is_divided: bool = False
    may_count: bool = False
    # Whether it is multiplied as an integer, and the bits of an integer that it says how to shift.
    is_multiplied: bool = False
    shifted_bits: int = 0
    # Whether a norm subtracts the mean of its own numbers, which may then be large.
    is_centred: bool = False


class Variation(NamedTuple):
    # What kind of values these are, for the verdict.
    label: str
    # To try in turn, since a model may take only positive values, or only some ids.
    choices: list[np.ndarray]


@dataclass
class Values:
    """Draws values for one input. The first kind is the most like the example."""

    name: str
    example: np.ndarray
    role: Role

    @property
    def is_mask(self) -> bool:
        array = self.example
        if self.role.tables or not array.ndim or not _has_mask_values(array):
            return False
        # An image of all zeros or ones is a common example, and so is a mask of all ones.
        is_plain = array.dtype.kind == "f" and not array.min(initial=0) < 0
        is_other = is_plain or array.dtype == "uint8" or array.ndim == 1
        return "mask" in self.name.lower() or not is_other

    @property
    def has_marks(self) -> bool:
        return not self.is_mask and bool(self.role.marks or self.role.is_rounded)

    def variations(self, shape: Shape, rng: np.random.Generator) -> Iterator[Variation]:
        """There are at least two."""
        for label, choices in self._kinds(shape, rng):
            yield Variation(label, [*map(self._typed, choices)])

    def at_marks(self, rng: np.random.Generator) -> np.ndarray:
        """Some elements, some rows or all are at or beside the constants that the graph tests."""
        shape = self.example.shape
        mild = [*itertools.islice(self.variations(shape, rng), 2)]
        usual = mild[rng.integers(2) if self.example.dtype.kind != "f" else 0].choices[0]
        if self.is_mask or self.example.dtype == bool:
            return usual
        if self.role.is_rounded and (not self.role.marks or rng.random() < 0.5):
            step = 2.0 ** rng.integers(-2, 4)
            return self._typed(np.round(usual / step) * step)
        units = (shape, (*shape[:-1], 1), ())[rng.integers(3)] if shape else ()
        # A test may need several elements to be at their constants exactly.
        chosen = rng.choice(self._around_marks(exactly=rng.random() < 0.3), units)
        return self._typed(np.where(rng.random(units) < rng.choice([0.3, 1]), chosen, usual))

    def _around_marks(self, exactly: bool) -> list[float]:
        is_float, found = self.example.dtype.kind == "f", []
        for mark in sorted(self.role.marks, key=str) or [0]:
            if exactly and np.isfinite(mark):
                found.append(mark)
            elif np.isfinite(mark):
                step = abs(mark) / 8 + 0.125 if is_float else 1
                found += [mark, mark, mark - step, mark + step, 2 * mark + step]
            elif is_float:
                found.append(mark)
        if self.role.tables:
            found = [each for each in found if 0 <= each < self.role.tables[0]]
        return found or [0]

    def sweep(self, most: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Every id of the table if that takes at most so many draws, or else one draw across it."""
        if not self.role.tables or self.role.is_distinct or not self.example.size:
            return
        table, count = self.role.tables[-1], self.example.size
        ids = np.arange(table) if table <= most * count else np.linspace(0, table - 1, count)
        draws = np.resize(rng.permutation(ids.round()), (math.ceil(len(ids) / count), count))
        yield from (self._typed(each.reshape(self.example.shape)) for each in draws)

    def outside(self, rng: np.random.Generator) -> Iterator[Variation]:
        """Ids that are not in its table. Some ops count them from the end, and some give zeros."""
        array, table = self.example, self.role.tables[-1]
        if array.dtype.kind != "u" and not self.role.is_distinct:
            ids = np.where(rng.random(array.shape) < 0.5, -1, rng.integers(-table, 0, array.shape))
            yield Variation("negative ids", [self._typed(ids)])
        yield Variation(BEYOND, [self._typed(np.full(array.shape, table))])

    def _kinds(self, shape: Shape, rng: np.random.Generator) -> Iterator[Variation]:
        array = self.example
        if self.role.tables:
            yield from self._ids(shape, rng)
            # Ids that are hashed or one-hot need not be within the table.
            if (self.role.is_one_hot or self.role.is_divided) and array.dtype.kind in "iu":
                yield from self._integers(shape, rng)
        elif self.is_mask:
            yield from self._masks(shape, rng)
            if array.dtype.kind in "iu" and "mask" not in self.name.lower():
                yield from self._integers(shape, rng)
        elif array.dtype.kind == "b":
            own = self._own(shape)
            yield from (Variation("other flags", [x]) for x in (~own, own, rng.random(shape) < 0.5))
        elif array.dtype.kind == "f":
            yield from self._floats(shape, rng)
            if array.ndim and _has_mask_values(array) and array.any():
                yield from self._masks(shape, rng)
        else:
            yield from self._integers(shape, rng)

    def _floats(self, shape: Shape, rng: np.random.Generator) -> Iterator[Variation]:
        normal, fractions = rng.standard_normal(shape), rng.uniform(0.05, 1, shape)
        if _is_constant(self.example):
            yield Variation(DENSE, [normal, fractions])
        else:
            # Only smaller, so that the values stay in their range.
            own = rng.choice(self.example.ravel(), shape)
            yield Variation(DENSE, [own * rng.uniform(0.5, 1, shape), own])
        signed = rng.standard_normal(shape)
        yield Variation("both signs", [signed, np.tanh(signed), np.abs(signed)])
        ties = rng.choice(TIES[:10], shape) + 0.0
        yield Variation("zeros and ties", [ties, np.abs(ties) % 1.5, np.ceil(2 * fractions) / 4])
        yield Variation("all zeros", [np.zeros(shape)])
        # The magnitudes of the catalogue's own styles, which its known causes need.
        precision = precision_of(self.example.dtype.name)
        low, high = precision.large
        if self.role.is_centred:
            yield Variation("a large mean", [10**high + rng.standard_normal(shape)])
        usual = float(np.abs(self.example[np.isfinite(self.example)]).max(initial=0))
        scales = [
            ("large", 3 * 10**low),
            ("large", max(10**high, 10 * usual)),
            ("tiny", 10 ** np.mean(precision.tiny)),
        ]
        for label, scale in scales:
            values = scale * rng.standard_normal(shape)
            yield Variation(f"{label} values", [values, np.abs(values), -np.abs(values)])

    def _masks(self, shape: Shape, rng: np.random.Generator) -> Iterator[Variation]:
        kept, hidden = self._mask_values()
        length = shape[-1]
        counts = rng.integers(1, max(length, 2), (*shape[:-1], 1))
        right = np.arange(length) < counts
        holes = rng.permuted(np.arange(length) < np.maximum(counts, length // 2), axis=-1)
        for label, keeps in (
            ("right padding", right),
            ("left padding", right[..., ::-1]),
            ("masks with holes", holes),
            ("no padding", np.ones(shape, bool)),
        ):
            yield Variation(label, [np.where(keeps, kept, hidden)])

    def nearly_empty(self, kept_positions: int) -> np.ndarray:
        """A mask whose first row keeps so many last positions, and each other row its first."""
        keeps = np.zeros(self.example.shape, bool)
        keeps[..., :1] = True
        first_row = keeps.reshape(-1, self.example.shape[-1])[0]
        first_row[:] = np.arange(len(first_row))[::-1] < kept_positions
        return self._typed(np.where(keeps, *self._mask_values()))

    def _mask_values(self) -> tuple[float, float]:
        """What a position holds if it is kept, and if it is hidden."""
        array = self.example
        if array.dtype.kind == "f" and not (array > 0).any():
            # It is added to scores.
            return 0, array.min(initial=0) or np.finfo(array.dtype).min
        # Some libraries mark the padding and some the rest. Most positions are not padding.
        return (1, 0) if 2 * np.count_nonzero(array) >= array.size else (0, 1)

    def _ids(self, shape: Shape, rng: np.random.Generator) -> Iterator[Variation]:
        tables, label = self.role.tables, "ids across the table"
        # The model may add a small offset to an id.
        tables = [*tables, *(each - 3 for each in tables[-1:] if each > 3)]
        if self.role.is_distinct:
            for _ in range(3):
                orders = [rng.random((*shape[:-1], each)).argsort() for each in tables]
                length = shape[-1] if shape else 1
                fitting = [each[..., :length] for each in orders if each.shape[-1] >= length]
                choices = [each.reshape(shape) for each in fitting]
                yield Variation(label, choices or [self._own(shape)])
            return
        has_fractions = self.example.dtype.kind == "f" and bool((self.example % 1).any())
        for _ in range(2):
            fractions = rng.integers(0, 4, shape) / 4 if has_fractions else 0
            yield Variation(label, [rng.integers(0, each, shape) + fractions for each in tables])
        ends = [rng.choice([0, each - 1], shape) for each in tables]
        yield Variation(label, ends)
        for pad in dict.fromkeys([0, *sorted(self.role.special_ids)][:3]) if shape else ():
            keeps = np.arange(shape[-1]) < rng.integers(1, max(shape[-1], 2), (*shape[:-1], 1))
            for side in (keeps, keeps[..., ::-1]):
                ids = [np.where(side, rng.integers(0, each, shape), pad) for each in tables]
                yield Variation("padded ids", ids)

    def _integers(self, shape: Shape, rng: np.random.Generator) -> Iterator[Variation]:
        array, info, own = self.example, np.iinfo(self.example.dtype), self._own(shape)
        if info.bits == 8:
            yield Variation(DENSE, [rng.integers(info.min, info.max + 1, shape), own])
        # Offsets are valid only in their order.
        is_ordered = array.ndim == 1 and not _is_constant(array) and (np.diff(array) >= 0).all()
        yield Variation(
            DENSE, [own if is_ordered or not array.size else rng.choice(array.ravel(), shape)]
        )
        # An integer may be a size or a count, so these stay small.
        for low in (1, 0, max(info.min, -9)):
            values = rng.integers(low, 10, shape)
            yield Variation("small integers", [np.sort(values) if is_ordered else values, own])
        for _ in range(2 if self.role.shifted_bits else 0):
            yield Variation("every count of bits", [rng.integers(0, self.role.shifted_bits, shape)])
        if self.role.is_multiplied and not self.role.may_count and info.bits > 16:
            # A route may keep the product in 32 bits, or in a float.
            yield Variation("16-bit integers", [rng.integers(2**15, 2**16, shape)])
        if self.role.is_divided and not self.role.may_count:
            # A route that narrows integers gets only the first. Their sum fits in the second.
            for bits, most in ((32, 2**31 - 1), (64, 2**62 // max(math.prod(shape), 1))):
                if bits <= info.bits:
                    yield Variation(f"{bits}-bit integers", [rng.integers(0, most, shape)])
                if bits <= info.bits and info.min:
                    # Some are at the low end, where a step on the way may overflow.
                    sizes = np.where(rng.random(shape) < 0.25, most, rng.integers(0, most, shape))
                    yield Variation(f"{bits}-bit integers", [-sizes])

    def _own(self, shape: Shape) -> np.ndarray:
        return resized(self.example, shape)

    def _typed(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(values).astype(self.example.dtype)


def varied(given: Arrays) -> list[Arrays]:
    """For a piece: its inputs in another order, and then with floats of both signs and scales."""
    rng = np.random.default_rng(0)
    runs = [{name: _shuffled(array, rng) for name, array in given.items()}]
    for scale in (0.1, 30):
        floats = {
            name: np.asarray(scale * rng.standard_normal(array.shape)).astype(array.dtype)
            for name, array in given.items()
            if array.dtype.kind == "f" and not _hides(array)
        }
        if floats:
            runs.append(given | floats)
    return runs


def _shuffled(array: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if _hides(array) or (array.dtype.kind != "f" and _has_mask_values(array)):
        # A mask's rows are kept whole: a shuffled one could hide every key from a query.
        return np.roll(array, 1, 0) if array.ndim else array
    mixed = rng.permutation(array.ravel()).reshape(array.shape)
    if array.dtype.kind != "f":
        return mixed
    # Only smaller, so that the values stay in their range.
    return np.asarray(mixed * rng.uniform(0.5, 1, array.shape)).astype(array.dtype)


def _has_mask_values(array: np.ndarray) -> bool:
    return _hides(array) or bool(np.isin(array, (0, 1)).all())


def _hides(array: np.ndarray) -> bool:
    """Whether it holds only 0 and a number that hides a score."""
    is_low = array.dtype.kind == "f" and array.min(initial=0) < -1e3
    return is_low and bool(np.isin(array, (0, array.min())).all())


def _is_constant(array: np.ndarray) -> bool:
    return not array.size or bool((array == array.flat[0]).all())
