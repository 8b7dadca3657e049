"""Parameters and inputs that many ops share. Each function gives arguments for a `Spec`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from oracle import Params, Rare, Tensor, given

FLOATS = ("float",)
# For ops that promote an integer to a float.
PROMOTED = ("float", "int64")
NUMBERS = ("float", "int64", "int32")
EVERY = (*NUMBERS, "bool")
RANKS = (2, 1, 3, 4)
NEARLY_ZERO = 1e-8
# Constants that an optimiser may take for an identity. 1.0 is none on an integer tensor.
IDENTITIES = (0, 1, 1.0, NEARLY_ZERO, 1.000005)

Fields = dict[str, Any]
Least = int | Callable[[Params], int]


def small_integers(dtypes: tuple[str, ...]) -> tuple[Rare, ...]:
    """Integers of 8 and 16 bits, whose arithmetic overflows, for an op that takes wider ones."""
    others = tuple(each for each in ("uint8", "int8", "int16") if each not in dtypes)
    return (Rare("dtype", others, only=holds_its_numbers),) if "int64" in dtypes else ()


def holds_its_numbers(p: Params) -> bool:
    """torch wraps some negative numbers that meet a uint8, and promises nothing of that."""
    names = ("scalar", "alpha", "beta", "min", "max", "min_val", "max_val", "value", "start")
    numbers = [x for x in added(p, *names).values() if isinstance(x, int | float)]
    return p.dtype != "uint8" or min(numbers, default=0) >= 0


def holds_its_factor(p: Params) -> bool:
    """A float16 graph rightly stores 1e-8 as zero, so a product with it has no one right answer."""
    return p.precision != "float16" or p.scalar != NEARLY_ZERO


def shape(p: Params) -> tuple[int, ...]:
    return (p.batch, *(3, p.height, p.width)[4 - p.rank :])


def resized(p: Params, size: int) -> tuple[int, ...]:
    """The shape with another size along `dim`."""
    return tuple(size if axis == p.dim % p.rank else n for axis, n in enumerate(shape(p)))


def is_symbolic(p: Params, dim: int) -> bool:
    axis = dim % p.rank
    return p.dynamic != "static" if axis == 0 else p.dynamic == "sizes" and axis == p.rank - 1


def fewest(p: Params, dim: int) -> int:
    """A size that the axis has in every run. A constant index must stay below it."""
    return 1 if is_symbolic(p, dim) else shape(p)[dim]


def axis_kind(p: Params) -> str:
    if not isinstance(p.dim, int):
        return "all" if p.dim is None else "several"
    return "batch" if p.dim % p.rank == 0 else "last" if p.dim % p.rank == p.rank - 1 else "inner"


def tensor(
    dtypes: tuple[str, ...] = FLOATS,
    *,
    ranks: tuple[int, ...] = RANKS,
    fill: Callable[[Any], Any] | None = None,
    **options: Any,
) -> Fields:
    """One input `x`, of any rank."""
    # Vectorised kernels treat the last few elements apart, so widths go beyond one vector.
    sizes = {"height": range(1, 4), "width": range(1, 20)}
    return {
        "params": {"dtype": dtypes, "rank": ranks, **options, **sizes},
        "inputs": lambda p: {"x": Tensor(shape(p), p.dtype, fill=fill)},
        "dynamic": ("width",),
        "rare": small_integers(dtypes),
    }


def along(
    dtypes: tuple[str, ...] = FLOATS,
    *,
    least: Least = 0,
    several: bool = False,
    whole: bool = False,
    fill: Callable[[Any], Any] | None = None,
    **options: Any,
) -> Fields:
    """One input `x`, and a `dim` on which it has at least `least` elements, which is 3 at most.

    With `several`, `dim` may be a tuple; with `whole`, it may be omitted.
    """

    def needed(p: Params) -> int:
        return least(p) if callable(least) else least

    def batch_will_do(p: Params) -> bool:
        return (p.batch if p.dynamic == "static" else 1) >= needed(p)

    def dims(p: Params) -> list[Any]:
        singles = [(d,) for d in (-1, 0, 1, -2, 2, -3) if -p.rank <= d < p.rank]
        pairs = [d for d in ((0, -1), (-1, -2), (1, 2)) if several and p.rank > max(d[1], 1)]
        legal = [d for d in singles + pairs if batch_will_do(p) or all(n % p.rank for n in d)]
        omitted = [None] if whole and (p.batch or not needed(p)) else []
        return [d if len(d) > 1 else d[0] for d in legal] + omitted

    def sizes(count: int) -> Callable[[Params], range]:
        return lambda p: range(max(needed(p), 1), max(needed(p), 1) + count)

    params = {
        "dtype": dtypes,
        **options,
        "rank": lambda p: RANKS if batch_will_do(p) else (2, 3, 4),
        "dim": dims,
        "height": sizes(3),
        "width": sizes(8),
    }
    return tensor(dtypes, fill=fill) | {"params": params, "traits": {"axis": axis_kind}}


def added(p: Params, *names: str) -> dict[str, Any]:
    """Those of these options that are set. A baseline's case may be older than they are."""
    return given(**{name: getattr(p, name, None) for name in names})


def changed(fields: Fields, **new: Any) -> Fields:
    return fields | new


def with_inputs(fields: Fields, more: Callable[[Params], dict[str, Tensor | None]]) -> Fields:
    return fields | {"inputs": lambda p: fields["inputs"](p) | more(p)}


def with_a_whole_axis(
    fields: Fields, index: str, size: Callable[[Params], int], axis: Callable[[Params], int]
) -> Fields:
    """Rarely, `index` is a constant that names every place of an axis, as an optimiser likes.

    `size` gives that axis's size, and `axis` gives the axis of the index that runs along it.
    """

    def inputs(p: Params) -> dict[str, Tensor | None]:
        if not added(p, "whole_axis"):
            return fields["inputs"](p)
        count = size(p)
        tensors = fields["inputs"](Params(**vars(p) | {"count": count, "index_shape": (count,)}))

        def fill(draw: Any) -> Any:
            keys = draw.rng.random(draw.values.shape) * (p.whole_axis == "shuffled")
            return keys.argsort(axis(p), kind="stable")

        return tensors | {index: replace(tensors[index], fill=fill)}

    def is_constant(p: Params) -> bool:
        return (p.weights, p.dynamic) == ("constant", "static")

    rare = Rare("whole_axis", ("in order", "shuffled"), only=is_constant)
    return fields | {"inputs": inputs, "rare": (*fields.get("rare", ()), rare)}


def operands(
    dtypes: tuple[str, ...] = NUMBERS,
    *,
    scalars: tuple[Any, ...] = (2, -3, 0.5),
    fill: Callable[[Params], Any] = lambda p: None,
    **options: Any,
) -> Fields:
    """Inputs `x` and `other`, which broadcast. In place of `other` there may be a Python scalar.

    `fill(p)` gives the function that fills `other`, if it needs one.
    """

    def other_dtypes(p: Params) -> tuple[str, ...]:
        if p.scalar is not None:
            return (p.dtype,)
        return tuple(dict.fromkeys((p.dtype, "float", "int64")))

    def other_shapes(p: Params) -> tuple[str, ...]:
        if p.scalar is not None:
            return ("same",)
        # torch casts a 0-d int64 to the other tensor's narrower integer, which may wrap it to zero.
        wraps = p.dtype not in ("float", "int64", "bool") and p.other_dtype == "int64"
        return ("same", "row", "column", "higher", *(() if wraps else ("scalar",)))

    def inputs(p: Params) -> dict[str, Tensor | None]:
        other = Tensor(broadcast(p, p.other_shape), p.other_dtype, weight=True, fill=fill(p))
        return {
            "x": Tensor((p.batch, p.width), p.dtype),
            "other": other if p.scalar is None else None,
        }

    params = {
        **options,
        "dtype": dtypes,
        "scalar": (None, *scalars),
        "other_dtype": other_dtypes,
        "other_shape": other_shapes,
        "width": range(1, 9),
    }
    traits = {"integer_operands": is_integer, "mixed_operands": is_mixed}
    fields = {"params": params, "inputs": inputs, "dynamic": ("width",), "traits": traits}
    return fields | {"rare": small_integers(dtypes)}


def broadcast(p: Params, kind: str) -> tuple[int, ...]:
    """A shape that broadcasts with (batch, width)."""
    return {
        "same": (p.batch, p.width),
        "row": (p.width,),
        "column": (p.batch, 1),
        "higher": (2, 1, 1),
        "scalar": (),
    }[kind]


def is_integer(p: Params) -> bool:
    return "float" not in (p.dtype, p.other_dtype) and not isinstance(p.scalar, float)


def is_mixed(p: Params) -> bool:
    """Whether one operand must be promoted, which TensorFlow never does."""
    if p.scalar is None:
        return p.dtype != p.other_dtype
    return p.dtype == "bool" or (p.dtype != "float" and isinstance(p.scalar, float))


def is_plain(p: Params) -> bool:
    return not is_mixed(p)


def is_float(p: Params) -> bool:
    return p.dtype == "float"


def is_number(p: Params) -> bool:
    return p.dtype != "bool"


def magnitudes(draw: Any) -> Any:
    """Nothing below zero. An integer's minimum has no absolute value, and becomes 0."""
    return abs(draw.values).clip(0)


def distinct(draw: Any) -> Any:
    """No two values alike, for results whose order among equals is unspecified."""
    count = draw.values.size
    return (draw.rng.permutation(count) - count // 2).reshape(draw.values.shape)


def indices(low: int, high: int) -> Callable[[Any], Any]:
    """From `low` up to, but not including, `high`. They may repeat."""
    return lambda draw: draw.rng.integers(low, max(high, low + 1), draw.values.shape)
