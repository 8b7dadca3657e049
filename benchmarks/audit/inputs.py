"""The values on which a file is run. An input's dtype and name say what it holds."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .records import Axis
from .sizes import Sizes, sizes_to_try
from .sources import Arrays, Model

# Each style gives a kind of floats, and the side on which rows of ids are padded.
STYLES = [
    ("normal", "no"),
    ("in [0, 1]", "right"),
    ("with flat regions", "left"),
    ("of 8 levels", "right"),
    ("normal times 4", "left"),
]
# The size of the table, if the source takes any integer.
LARGEST_TABLE = 2**20


def trials(example: Arrays, axes: Sequence[Axis], source: Model) -> Iterator[tuple[str, Arrays]]:
    """Sets of inputs, each with a description. `source` tells which ids exist."""
    rng = np.random.default_rng(0)
    tables = {
        name: _table_size(name, example, source)
        for name, array in example.items()
        if array.dtype.kind in "iu" and not _is_mask(name, array)
    }
    deepest = max(example.values(), key=np.ndim)
    own_sizes = {axis.index: deepest.shape[axis.index] for axis in axes}
    planned = [(own_sizes, style) for style in STYLES]
    planned += zip(sizes_to_try(axes, own_sizes, rng), itertools.cycle(STYLES))

    yield "the example", example
    for sizes, (floats, padding) in planned:
        inputs = _inputs(example, sizes, tables, floats, padding, rng)
        shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in inputs.items())
        has_floats = any(array.dtype.kind == "f" for array in inputs.values())
        style = f"floats {floats}" if has_floats else f"{padding} padding"
        yield f"{shapes}, {style}", inputs
    # A runtime may have kept something from the calls in between.
    yield "the example, again", example


def _inputs(
    example: Arrays,
    sizes: Sizes,
    tables: dict[str, int],
    floats: str,
    padding: str,
    rng: np.random.Generator,
) -> Arrays:
    # Ids and their mask are padded alike, so they share each row's length.
    padding_seed = int(rng.integers(2**32))
    inputs = {}
    for name, array in example.items():
        shape = tuple(sizes.get(axis, size) for axis, size in enumerate(array.shape))
        if array.dtype.kind == "f":
            values = _floats(shape, floats, rng)
        elif name in tables:
            ids = _ids(shape, tables[name], rng)
            values = np.where(_mask(shape, padding, padding_seed), ids, 0)
        else:
            values = _mask(shape, padding, padding_seed)
        inputs[name] = np.asarray(values, array.dtype)
    return inputs


def _floats(shape: tuple[int, ...], kind: str, rng: np.random.Generator) -> np.ndarray:
    if kind == "normal":
        return rng.standard_normal(shape)
    if kind == "normal times 4":
        return 4 * rng.standard_normal(shape)
    if kind == "of 8 levels":
        return rng.integers(0, 8, shape) / 8
    values = rng.random(shape)
    if kind == "with flat regions":
        # A band of zeros and a band of ones across each long axis, as in a letterboxed image.
        for axis in range(1, len(shape)):
            if (width := shape[axis] // 4) > 0:
                along = np.moveaxis(values, axis, 0)
                along[:width] = 0
                along[-width:] = 1
    return values


def _ids(shape: tuple[int, ...], table: int, rng: np.random.Generator) -> np.ndarray:
    ids = rng.integers(0, table, shape)
    # A random draw would seldom reach the last row of a large table.
    ids.flat[rng.integers(ids.size)] = table - 1
    return ids


def _mask(shape: tuple[int, ...], padding: str, seed: int) -> np.ndarray:
    """True for a token. A padded row keeps at least one token, and loses one if it can."""
    if padding == "no" or len(shape) < 2:
        return np.ones(shape, bool)
    length = shape[-1]
    kept = np.random.default_rng(seed).integers(1, max(length, 2), (*shape[:-1], 1))
    positions = np.arange(length)
    return positions < kept if padding == "right" else positions >= length - kept


def _is_mask(name: str, array: np.ndarray) -> bool:
    return "mask" in name or array.dtype == bool


def _table_size(name: str, example: Arrays, source: Model) -> int:
    """The first id that the source rejects, by bisection."""
    taken = int(example[name].max())
    rejected = min(LARGEST_TABLE, np.iinfo(example[name].dtype).max + 1)
    while rejected - taken > 1:
        middle = (taken + rejected) // 2
        try:
            source(example | {name: np.full_like(example[name], middle)})
        except Exception:
            rejected = middle
        else:
            taken = middle
    return taken + 1
