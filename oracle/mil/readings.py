"""Values that depend on how a vague definition is read.

Every reading is carried to the program's outputs, because later ops often erase the difference:
the order of tied elements changes `argsort`, but not the values gathered with it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oracle.mil.problems import Invalid, NoResult, Unverified


@dataclass(frozen=True, eq=False)
class Readings:
    """One value per answer to `question`. A value may in turn depend on another question."""

    question: str
    options: tuple[Any, ...]


def either(question: str, *options: Any) -> Any:
    """Return the value that all options share, or else their `Readings`.

    A question must always come with the same answers in the same order: a runtime gives one
    answer for the whole program, so equal positions are paired wherever two values meet.
    """
    if all(_same(options[0], other) for other in options[1:]):
        return options[0]
    return Readings(question, options)


def for_each_reading(function: Callable[[list[Any]], list[Any]], values: list[Any]) -> list[Any]:
    """Call `function` on plain values, once per combination of readings among `values`."""
    vague = next((value for value in values if isinstance(value, Readings)), None)
    if vague is None:
        return function(values)
    runs = []
    for answer in range(len(vague.options)):
        chosen = [_choose(value, vague.question, answer) for value in values]
        results = for_each_reading(function, chosen)
        runs.append([_choose(result, vague.question, answer) for result in results])
    return [either(vague.question, *options) for options in zip(*runs, strict=True)]


def settle(value: Any) -> Any:
    """Turn readings that still differ into `Unverified`."""
    if not isinstance(value, Readings):
        return value
    leaves = list(_leaves(value))
    if all(isinstance(leaf, Invalid) for leaf in leaves):
        return leaves[0]
    complete = all(isinstance(leaf, np.ndarray) for leaf in leaves)
    return Unverified(f"MIL does not define {value.question}", leaves if complete else ())


def _choose(value: Any, question: str, answer: int) -> Any:
    if not isinstance(value, Readings):
        return value
    if value.question == question:
        return _choose(value.options[answer], question, answer)
    return either(value.question, *(_choose(each, question, answer) for each in value.options))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Readings):
        for option in value.options:
            yield from _leaves(option)
    else:
        yield value


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, Readings) and isinstance(b, Readings):
        return a.question == b.question and _all_same(a.options, b.options)
    if isinstance(a, NoResult) and isinstance(b, NoResult):
        return type(a) is type(b) and a.reason == b.reason
    if isinstance(a, list) and isinstance(b, list):
        return _all_same(a, b)
    arrays = (np.ndarray, np.generic)
    return isinstance(a, arrays) and isinstance(b, arrays) and np.array_equal(a, b, equal_nan=True)


def _all_same(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(_same, a, b))
