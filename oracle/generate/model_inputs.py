"""A model's inputs: read, checked against the model, and resized along dynamic axes."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oracle.errors import UsageError, unknown

Arrays = dict[str, np.ndarray]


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


def random_inputs(declared: Mapping[str, Declared]) -> Arrays:
    """Seeded normal floats. Integers are 1, which suits a mask, an id and most indices."""
    rng = np.random.default_rng(0)
    arrays = {}
    for name, each in declared.items():
        shape = [2 if isinstance(size, str) else size for size in each.shape]
        values = rng.standard_normal(shape) if "float" in each.dtype else np.ones(shape)
        arrays[name] = np.asarray(values).astype(each.dtype)
    return arrays


def dynamic_axes(asked: Sequence[tuple[str, int]], ranks: Mapping[str, int]) -> dict[str, set[int]]:
    axes: dict[str, set[int]] = {name: set() for name in ranks}
    for name, axis in asked:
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


def at_sizes(given: Arrays, declared: Mapping[str, Declared]) -> list[Arrays]:
    """The inputs as given; and with each dynamic size one larger, and at 1."""
    runs = {repr([array.shape for array in given.values()]): given}
    for grows in (True, False):
        run = {
            name: resized(
                array,
                {
                    axis: array.shape[axis] + 1 if grows else 1
                    for axis, size in enumerate(declared[name].shape)
                    if isinstance(size, str)
                },
            )
            for name, array in given.items()
        }
        runs.setdefault(repr([array.shape for array in run.values()]), run)
    return list(runs.values())
