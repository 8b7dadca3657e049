"""A model's inputs: read, checked against the model, and resized along dynamic axes."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oracle.core.model import Arrays, Dynamic
from oracle.errors import UsageError, unknown


class Declared(NamedTuple):
    dtype: str
    # A dynamic size is its symbol.
    shape: Sequence[int | str]

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


def read(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is not an .npz file of plain arrays: {error}") from None


def reordered(given: Arrays, names: Sequence[str]) -> Arrays:
    for name in given.keys() - set(names):
        raise UsageError(unknown("input", name, names))
    for name in (each for each in names if each not in given):
        raise UsageError(f"the input {name!r} is missing")
    return {name: given[name] for name in names}


def checked(given: Arrays, declared: Mapping[str, Declared]) -> Arrays:
    """In the model's order."""
    for name in given.keys() - declared.keys():
        raise UsageError(unknown("input", name, declared))
    sizes: dict[str, int] = {}
    for name, want in declared.items():
        if name not in given:
            raise UsageError(f"the input {name!r} is missing: the model takes {want}")
        array = given[name]
        fits = array.ndim == len(want.shape) and all(
            size == (sizes.setdefault(each, size) if isinstance(each, str) else each)
            for size, each in zip(array.shape, want.shape, strict=True)
        )
        if array.dtype.name != want.dtype or not fits:
            raise UsageError(
                f"the input {name!r} is {Declared(array.dtype.name, array.shape)}, "
                f"and the model takes {want}"
            )
    return {name: given[name].astype(want.dtype, order="C") for name, want in declared.items()}


def random_inputs(
    declared: Mapping[str, Declared], ranges: Mapping[str, tuple[int, int]]
) -> Arrays:
    """Seeded normal floats. Integers are 1, which suits a mask, an id and most indices."""
    rng = np.random.default_rng(0)
    arrays = {}
    for name, each in declared.items():
        shape = [
            int(np.clip(2, *ranges.get(size, (2, 2)))) if isinstance(size, str) else size
            for size in each.shape
        ]
        values = rng.standard_normal(shape) if "float" in each.dtype else np.ones(shape)
        arrays[name] = np.asarray(values).astype(each.dtype)
    return arrays


def dynamic_axes(asked: Sequence[Dynamic], ranks: Mapping[str, int]) -> dict[str, set[int]]:
    axes: dict[str, set[int]] = {name: set() for name in ranks}
    for name, axis in ((each.input, each.axis) for each in asked):
        if name and name not in ranks:
            raise UsageError(f"dynamic: {unknown('input', name, ranks)}")
        having = [
            each for each in ranks if name in ("", each) and -ranks[each] <= axis < ranks[each]
        ]
        if not having:
            raise UsageError(f"dynamic: there is no axis {axis} in {name or 'any input'}")
        for each in having:
            axes[each].add(axis % ranks[each])
    return axes


def resized(array: np.ndarray, sizes: Mapping[int, int]) -> np.ndarray:
    """Cut or repeated along some axes, so that the values stay real ones."""
    for axis, size in sizes.items():
        array = array.take(range(size), axis, mode="wrap")
    return array


def declared_by(example: Arrays, dynamic: Sequence[Dynamic]) -> dict[str, Declared]:
    """The inputs of a model that does not state them. Dynamic axes of one size share a symbol."""
    axes = dynamic_axes(dynamic, {name: array.ndim for name, array in example.items()})
    return {
        name: Declared(
            array.dtype.name,
            [f"axis{i}_{n}" if i in axes[name] else n for i, n in enumerate(array.shape)],
        )
        for name, array in example.items()
    }


def size_ranges(
    dynamic: Sequence[Dynamic], declared: Mapping[str, Declared]
) -> dict[str, tuple[int, int]]:
    """By symbol. Raises if an axis that is asked for is not dynamic."""
    ranks = {name: len(each.shape) for name, each in declared.items()}
    ranges: dict[str, tuple[int, int]] = {}
    for asked in dynamic:
        for name, axes in dynamic_axes([asked], ranks).items():
            for axis in axes:
                symbol = declared[name].shape[axis]
                if isinstance(symbol, int):
                    raise UsageError(
                        f"dynamic: the model was exported with a fixed axis {axis} in {name!r}"
                    )
                ranges |= {symbol: asked.sizes} if asked.sizes else {}
    return ranges


def at_other_sizes(
    given: Arrays, declared: Mapping[str, Declared], ranges: Mapping[str, tuple[int, int]]
) -> list[Arrays]:
    """With each dynamic size one larger, at the least of its range or else 1, and at the most."""

    def choices(symbol: str, size: int) -> tuple[int, int, int]:
        least, most = ranges.get(symbol, (1, size + 1))
        if symbol in ranges and not least <= size <= most:
            raise UsageError(f"dynamic: the inputs have size {size}, outside {least}..{most}")
        return min(size + 1, most), least, most

    runs = {repr([array.shape for array in given.values()]): given}
    for choice in range(3):
        run = {
            name: resized(
                array,
                {
                    axis: choices(size, array.shape[axis])[choice]
                    for axis, size in enumerate(declared[name].shape)
                    if isinstance(size, str)
                },
            )
            for name, array in given.items()
        }
        runs.setdefault(repr([array.shape for array in run.values()]), run)
    return list(runs.values())[1:]


def shapes_text(run: Arrays) -> str:
    return ", ".join(f"{name} {list(array.shape)}" for name, array in run.items())
