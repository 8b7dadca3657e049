"""When a finding happens, as data: alternatives, each a table of tests that must all hold.

[{"mode": {"in": ["nearest"]}, "scale_factor": {"is": "fractional"}}]
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from oracle.errors import unknown

Clauses = dict[str, dict[str, Any]]
Condition = list[Clauses]

OMITTED = "omitted"
PROPERTIES: dict[str, Callable[[Any], bool]] = {
    "set": lambda value: value is not None,
    "fractional": lambda value: any(n != int(n) for n in numbers(value)),
    "even": lambda value: any(n % 2 == 0 for n in numbers(value)),
    "odd": lambda value: any(n % 2 == 1 for n in numbers(value)),
    "negative": lambda value: any(n < 0 for n in numbers(value)),
    "a float": lambda value: isinstance(value, float),
}
TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "in": lambda value, listed: any(_same(spell(value), each) for each in listed),
    "not_in": lambda value, listed: not TESTS["in"](value, listed),
    "min": lambda value, least: any(n >= least for n in numbers(value)),
    "max": lambda value, most: any(n <= most for n in numbers(value)),
    "is": lambda value, name: PROPERTIES[name](value),
}
DYNAMIC_WORDS = {
    ("static",): "static shapes",
    ("batch",): "dynamic batch with fixed sizes",
    ("sizes",): "dynamic sizes",
    ("batch", "sizes"): "dynamic batch",
    ("batch", "static"): "fixed sizes",
}


def numbers(value: Any) -> list[float]:
    """A test on a tuple holds if it holds for any element."""
    items = value if isinstance(value, tuple) else (value,)
    return [n for n in items if type(n) in (int, float) and math.isfinite(n)]


def spell(value: Any) -> Any:
    """A parameter's value as JSON and TOML can both hold it."""
    if isinstance(value, tuple | list):
        return [spell(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return OMITTED if value is None else value


def unspell(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(unspell, value))
    if value in ("inf", "-inf", "nan"):
        return float(value)
    return None if value == OMITTED else value


def split(subject: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"(\w+)\[(\d+)\]", subject)
    return (match[1], int(match[2])) if match else (subject, None)


def look_up(facts: Mapping[str, Any], subject: str) -> Any:
    """`stride[0]` is the first element of a tuple, or a number that stands for every axis."""
    name, axis = split(subject)
    value = facts.get(name)
    if axis is None or not isinstance(value, tuple):
        return value
    return value[axis] if axis < len(value) else None


def holds(condition: Condition, facts: Mapping[str, Any]) -> bool:
    return any(
        all(
            TESTS[test](look_up(facts, subject), argument)
            for subject, tests in clauses.items()
            for test, argument in tests.items()
        )
        for clauses in condition
    )


def describe(condition: Condition) -> str:
    if not all(condition):
        return "always"
    if not condition:
        return "not worked out"
    texts = [
        " and ".join(
            _phrase(subject, test, argument)
            for subject, tests in clauses.items()
            for test, argument in tests.items()
        )
        for clauses in condition
    ]
    if len(texts) == 1 and texts[0] in DYNAMIC_WORDS.values():
        return f"{texts[0]} only"
    return "; or ".join(texts)


def parse(written: Any, names: Collection[str] | None) -> Condition:
    """Check a condition from a file. A bare value or list is short for `in`."""
    condition = []
    for table in written if isinstance(written, list) else [written]:
        if not isinstance(table, dict):
            raise ValueError(f"a condition is a table of parameters, not {table!r}")
        clauses: Clauses = {}
        for subject, tests in table.items():
            if names is not None and split(subject)[0] not in names:
                raise ValueError(unknown("parameter", subject, names))
            if not isinstance(tests, dict):
                tests = {"in": tests if isinstance(tests, list) else [tests]}
            for test, argument in tests.items():
                _check(subject, test, argument)
            clauses[subject] = tests
        condition.append(clauses)
    return condition


def _check(subject: str, test: str, argument: Any) -> None:
    if test not in TESTS:
        raise ValueError(unknown("test", test, TESTS))
    if test == "is" and str(argument) not in PROPERTIES:
        raise ValueError(unknown("property", str(argument), PROPERTIES))
    if test in ("in", "not_in") and not isinstance(argument, list):
        raise ValueError(f"`{subject}.{test}` needs a list, not {argument!r}")
    if test in ("min", "max") and type(argument) not in (int, float):
        raise ValueError(f"`{subject}.{test}` needs a number, not {argument!r}")


def _same(one: Any, other: Any) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _phrase(subject: str, test: str, argument: Any) -> str:
    if test == "is":
        return f"{subject} is {argument}"
    if test in ("min", "max"):
        return f"{subject}{'>=' if test == 'min' else '<='}{argument}"
    words = [str(unspell(each)) if isinstance(each, list) else str(each) for each in argument]
    if subject == "dynamic":
        modes = {"static", "batch", "sizes"}
        modes = modes & set(words) if test == "in" else modes - set(words)
        if tuple(sorted(modes)) in DYNAMIC_WORDS:
            return DYNAMIC_WORDS[tuple(sorted(modes))]
    if words == [OMITTED]:
        return f"{subject} is {OMITTED if test == 'in' else 'set'}"
    if len(words) == 1:
        return f"{subject}{'=' if test == 'in' else '!='}{words[0]}"
    return f"{subject} {test.replace('_', ' ')} {{{', '.join(words)}}}"
