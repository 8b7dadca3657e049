"""Draw many cheap points, so that the few that cover most can be kept."""

import random
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from oracle.generate.build import meaningful
from oracle.generate.space import Point, Space, position

POOL = 640
# A call that covers a small part of the space needs more draws for the same choice.
MAX_POOLS = 8
# A draw has a byte for each parameter, and at least this many. Changing it changes all cases.
FEWEST_BYTES = 23


def candidates(
    space: Space,
    seed: object,
    allowed: Mapping[str, Sequence[Any]],
    keep: Callable[[Point], bool] = lambda point: True,
) -> Iterator[Point]:
    """Distinct valid points. A parameter in `allowed` takes one of those values where it can."""
    seen = set()
    for pool in range(MAX_POOLS):
        for drawn in _draws(
            len(space.declared), zlib.crc32(f"{space.spec.name} {seed} {pool}".encode())
        ):
            point = _point(space, drawn, allowed)
            if not keep(point) or (text := repr(point)) in seen or not space.covers(point):
                continue
            seen.add(text)
            if meaningful(space, point):
                yield point
        if not seen:
            # `keep` accepted no point of a whole pool, so further pools would only cost time.
            return


def _point(space: Space, drawn: bytes, allowed: Mapping[str, Sequence[Any]]) -> Point:
    stream = iter(drawn)

    def pick(name: str, choices: Sequence[Any]) -> Any:
        if name in allowed:
            choices = [v for v in allowed[name] if position(choices, v) is not None] or choices
        place = next(stream) * len(choices) // 256
        if len(choices) > 256:
            # One byte cannot tell them all apart, so the whole draw seeds the choice.
            place = random.Random(drawn + name.encode()).randrange(len(choices))
        return choices[place]

    return space.walk(pick)


def _draws(count: int, seed: int) -> Iterator[bytes]:
    """Uniform bytes. Hypothesis would draw them too, but takes a hundred times as long."""
    rng = random.Random(seed)
    for _ in range(POOL):
        # Unused, but without it a seed would give other cases than known findings are recorded for.
        rng.random()
        yield bytes(map(rng.getrandbits, [8] * max(count, FEWEST_BYTES)))
