"""Inputs like a model's own that a search has not seen: other values, and other sizes."""

from collections.abc import Iterator, Mapping

import numpy as np

from oracle.core.model import Arrays
from oracle.generate.model_inputs import Declared, resized


def held_out(
    given: Arrays, declared: Mapping[str, Declared], ranges: Mapping[str, tuple[int, int]]
) -> Iterator[list[Arrays]]:
    """For each run, inputs to try in turn, since a model may take only some sizes or values."""

    def at(grow: int, times: int) -> Arrays:
        def size(symbol: str, own: int) -> int:
            least, most = ranges.get(symbol, (1, own * times + grow))
            # At the end of its range, a size can only shrink.
            return min(own * times + grow, most) if own < most else max((own + least) // 2, least)

        return {
            name: resized(
                array,
                {
                    axis: size(symbol, array.shape[axis])
                    for axis, symbol in enumerate(declared[name].shape)
                    if isinstance(symbol, str)
                },
            )
            for name, array in given.items()
        }

    for seed, sizes in enumerate(([at(3, 1), at(0, 2), given], [at(6, 1), at(0, 3), given])):
        rng = np.random.default_rng(seed)
        shuffled = [{name: _shuffled(array, rng) for name, array in each.items()} for each in sizes]
        # Integers such as offsets and lengths are valid only in their own order.
        milder = [
            {name: new[name] if a.dtype.kind == "f" else a for name, a in each.items()}
            for each, new in zip(sizes, shuffled, strict=True)
        ]
        yield [each for pair in zip(shuffled, milder, strict=True) for each in pair]


def varied(given: Arrays) -> list[Arrays]:
    """The same inputs in another order, and then with floats of both signs, small and large."""
    rng = np.random.default_rng(0)
    runs = [{name: _shuffled(array, rng) for name, array in given.items()}]
    for scale in (0.1, 30):
        floats = {
            name: np.asarray(scale * rng.standard_normal(array.shape)).astype(array.dtype)
            for name, array in given.items()
            if array.dtype.kind == "f" and not _is_mask(array)
        }
        runs += [given | floats] * bool(floats)
    return runs


def _shuffled(array: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if _is_mask(array):
        # A mask's rows are kept whole: a shuffled one could hide every key from a query.
        return np.roll(array, 1, 0) if array.ndim else array
    mixed = rng.permutation(array.ravel()).reshape(array.shape)
    if array.dtype.kind != "f":
        return mixed
    # Only smaller, so that the values stay in their range.
    return np.asarray(mixed * rng.uniform(0.5, 1, array.shape)).astype(array.dtype)


def _is_mask(array: np.ndarray) -> bool:
    """Whether it holds only 0 and 1, or only 0 and a number that hides a score."""
    if array.dtype.kind == "f" and array.size and array.min() < -1e3:
        return bool(np.isin(array, (0, array.min())).all())
    return array.dtype.kind != "f" and bool(np.isin(array, (0, 1)).all())
