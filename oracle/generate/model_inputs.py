"""A model's inputs: read, checked against the model, and resized along dynamic axes."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from oracle.core.model import Arrays, Declared, Dynamic
from oracle.errors import UsageError, unknown


def read(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {name: np.asarray(archive[name], order="C") for name in archive.files}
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
    return {name: given[name].astype(want.dtype) for name, want in declared.items()}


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


def resized(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Cut or repeated along each axis, so that the values stay real ones."""
    if not array.size:
        return np.zeros(shape, array.dtype)
    for axis, size in enumerate(shape):
        array = array.take(np.arange(size) % array.shape[axis], axis)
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


def shapes_of(run: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in run.items()}


def shapes_text(shapes: Mapping[str, Sequence[int]]) -> str:
    return ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
