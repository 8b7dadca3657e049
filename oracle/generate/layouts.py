"""The orders in memory that an input is tried in, besides the usual one."""

from collections.abc import Callable, Sequence

# For a rank: the axes from the slowest to the fastest. At a rank where two are alike, one has it.
LAYOUTS: dict[str, Callable[[int], Sequence[int]]] = {
    "channels_last": lambda rank: (0, *range(2, rank), 1) if rank > 3 else (),
    "transposed": lambda rank: (*range(rank - 2), rank - 1, rank - 2) if rank > 1 else (),
    "reversed": lambda rank: range(rank)[::-1] if rank > 2 else (),
}


def order_of(name: str, shape: Sequence[int]) -> tuple[int, ...]:
    """Empty where that layout would leave every element in its usual place."""
    order = tuple(LAYOUTS[name](len(shape)))
    longer = [axis for axis in order if shape[axis] > 1]
    # An exporter tells channels-last by the strides, even where there is one channel.
    is_an_image = name == "channels_last" and len(shape) == 4 and 1 not in shape[2:]
    return order if is_an_image or longer != sorted(longer) else ()
