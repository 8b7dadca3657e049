"""A model's inputs: read, checked against the model, and resized along dynamic axes."""

import importlib.util
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from oracle.core.case import laid_out, layout_of
from oracle.core.model import Arrays, Declared, Dynamic
from oracle.errors import UsageError, unknown

# The shapes that a message lists. A cache has dozens that are alike.
FEW_SHAPES = 5


def read(path: Path) -> Arrays:
    """Arrays with no names get NumPy's own: `arr_0`, `arr_1` and so on."""
    try:
        loaded = _read_torch(path) if path.suffix in (".pt", ".pth") else _read_numpy(path)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is not an .npz or .npy file of plain arrays: {error}") from None
    return {name: np.asarray(array, order="C") for name, array in loaded.items()}


def _read_numpy(path: Path) -> Arrays:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)


def _read_torch(path: Path) -> Arrays:
    """A tensor, or a list or a dict of them. Only this format costs an import of torch."""
    if not importlib.util.find_spec("torch"):
        raise UsageError(f"reading {path} needs torch: install it, or save an .npz")
    import torch

    with path.open("rb") as file:
        try:
            loaded = torch.load(file, map_location="cpu", weights_only=True)
        except Exception:
            loaded = None
    if not isinstance(loaded, Mapping):
        listed = loaded if isinstance(loaded, list | tuple) else [loaded]
        loaded = {f"arr_{place}": each for place, each in enumerate(listed)}
    if not all(map(torch.is_tensor, loaded.values())):
        raise UsageError(
            f"{path} must hold a tensor, or a plain list or dict of tensors, from torch.save"
        )
    return {
        str(name): (each.float() if each.dtype is torch.bfloat16 else each).numpy(force=True)
        for name, each in loaded.items()
    }


def as_example(given: Arrays) -> Arrays | tuple[np.ndarray, ...]:
    """As the keywords of a call, or as its arguments if the arrays have no names."""
    return tuple(given.values()) if _is_unnamed(given) else given


def _is_unnamed(given: Arrays) -> bool:
    return [*given] == [f"arr_{place}" for place in range(len(given))]


def _by_name(given: Arrays, names: Sequence[str]) -> Arrays:
    """Arrays with no names are the model's inputs in its own order."""
    if not _is_unnamed(given) or given.keys() <= {*names}:
        return given
    if len(given) != len(names):
        raise UsageError(
            f"the file of inputs has {len(given)} with no name, and the model takes "
            f"{', '.join(names)}: save them all, by those names"
        )
    return dict(zip(names, given.values(), strict=True))


def reordered(given: Arrays, names: Sequence[str]) -> Arrays:
    given = _by_name(given, names)
    for name in given.keys() - set(names):
        raise UsageError(unknown("input", name, names))
    for name in (each for each in names if each not in given):
        raise UsageError(f"the input {name!r} is missing")
    return {name: given[name] for name in names}


def checked(given: Arrays, declared: Mapping[str, Declared]) -> Arrays:
    """In the model's order and dtypes."""
    given = _by_name(given, [*declared])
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
        if not (fits and _can_become(array, want.dtype)):
            raise UsageError(
                f"the input {name!r} is {Declared(array.dtype.name, array.shape)}, "
                f"and the model takes {want}"
            )
    # A cast would forget the stride of an axis of size 1, which tells an exporter the layout.
    return {
        name: laid_out(given[name].astype(want.dtype), layout_of(given[name]))
        for name, want in declared.items()
    }


def _can_become(array: np.ndarray, dtype: str) -> bool:
    """Floats may be rounded, and integers must fit. Pixels in place of floats may lack a scale."""
    kinds = {array.dtype.kind, np.dtype(dtype).kind}
    if not (kinds == {"f"} or kinds <= {*"iub"}):
        return array.dtype.name == dtype
    with np.errstate(over="ignore"):
        cast = array.astype(dtype)
    return (
        np.array_equal(np.isinf(cast), np.isinf(array))
        if "f" in kinds
        else bool((cast == array).all())
    )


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
    texts = [f"{name} {list(shape)}" for name, shape in shapes.items()]
    if len(texts) > FEW_SHAPES + 1:
        texts[FEW_SHAPES:] = [f"and {len(texts) - FEW_SHAPES} more"]
    return ", ".join(texts)
