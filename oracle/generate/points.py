"""Draw many cheap points with Hypothesis, so that the few that cover most can be kept."""

import random
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import hypothesis
from hypothesis import strategies as st

from oracle.generate.build import meaningful
from oracle.generate.space import Point, Space, position

POOL = 640
# A call that covers a small part of the space needs more draws for the same choice.
MAX_POOLS = 8
QUIET = hypothesis.settings(
    hypothesis.settings.get_profile("default"),
    database=None,
    deadline=None,
    derandomize=False,
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)


def picks(count: int) -> st.SearchStrategy[bytes]:
    """At least one byte for each of `count` parameters.

    Hypothesis mixes the literals of whatever modules are loaded into integer draws, so those
    differ between processes with the same seed. Bytes of an unusual length escape that.
    """
    return st.binary(min_size=max(count, 23), max_size=max(count, 23))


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
            if repr(point) in seen or not (keep(point) and space.covers(point)):
                continue
            seen.add(repr(point))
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


@lru_cache(maxsize=16)
def _draws(count: int, seed: int) -> list[bytes]:
    drawn: list[bytes] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(QUIET, max_examples=POOL + 1, phases=[hypothesis.Phase.generate])
    @hypothesis.given(picks(count))
    def collect(each: bytes) -> None:
        drawn.append(each)

    collect()
    # Hypothesis always starts with the simplest point, which would head every list.
    return drawn[1:]
