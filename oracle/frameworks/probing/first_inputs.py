"""Make up an example for a model that comes with none."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from oracle.core.model import Arrays, Declared
from oracle.frameworks.probing.probe import Prober
from oracle.generate.size_expressions import evaluate

BATCH = 2
# For every other dynamic size, in turn: short sequences, images, and seconds of sound.
LENGTHS = (8, 32, 64, 128, 224, 256, 384, 512, 1024, 4096, 16000, 2)
# The most elements of one input.
LARGEST = 2**22


def first_inputs(
    prober: Prober, declared: Mapping[str, Declared], ranges: Mapping[str, tuple[int, int]]
) -> Arrays:
    """The smallest that the model takes. If it takes none, the first, whose error is then shown."""
    choices = (
        _filled(declared, sizes, is_signed)
        for sizes in _sizes(declared, ranges)
        for is_signed in (True, False)
    )
    first = next(choices)
    return next((x for x in itertools.chain([first], choices) if prober.attempt(x)), first)


def _sizes(
    declared: Mapping[str, Declared], ranges: Mapping[str, tuple[int, int]]
) -> Iterator[dict[str, int]]:
    symbols = {size for each in declared.values() for size in each.shape if isinstance(size, str)}
    # The only axis of an input is as often a length as a batch.
    batches = {each.shape[0] for each in declared.values() if len(each.shape) > 1}
    lengths, tried = sorted(symbols - batches), list[dict[str, int]]()
    equal = [dict.fromkeys(lengths, length) for length in LENGTHS]
    # A mask may cover two other lengths, as it does a cache and the new tokens.
    summed = [equal[0] | {symbol: 2 * LENGTHS[0]} for symbol in lengths if lengths[1:]]
    for batch, chosen in itertools.product((BATCH, 1), [equal[0], *summed, *equal[1:]]):
        sizes = dict.fromkeys(symbols, batch) | chosen
        sizes |= {symbol: int(np.clip(sizes[symbol], *ends)) for symbol, ends in ranges.items()}
        for symbol in symbols:
            if isinstance(size := evaluate(symbol, sizes), int):
                sizes[symbol] = size
        largest = max(np.prod(_shape(each, sizes)) for each in declared.values())
        if not tried or (sizes not in tried and largest <= LARGEST):
            tried.append(sizes)
            yield sizes


def _filled(declared: Mapping[str, Declared], sizes: dict[str, int], is_signed: bool) -> Arrays:
    """Integers are 1, which suits a mask, an id and most indices. Probes then vary them."""
    rng = np.random.default_rng(0)
    arrays = {}
    for name, each in declared.items():
        shape = _shape(each, sizes)
        floats = rng.standard_normal(shape) if is_signed else rng.uniform(0.05, 1, shape)
        is_data = "float" in each.dtype and "mask" not in name.lower()
        arrays[name] = np.asarray(floats if is_data else np.ones(shape)).astype(each.dtype)
    return arrays


def _shape(declared: Declared, sizes: dict[str, int]) -> list[int]:
    return [sizes[size] if isinstance(size, str) else size for size in declared.shape]
