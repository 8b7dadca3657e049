"""Where a model's inputs and outputs are among its arguments and in its result."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

# The keys, indices and attributes that lead to a value.
Steps = list[str | int]
# The arguments that every call gets as they are. A converted file holds them.
Constant = bool | int | float | str | None
# The path of a further output, which is no part of the model's result.
NEW_VALUE = " (the new value of {})"


class Calling(Struct):
    """Each path starts with the name of a parameter."""

    parameters: list[str]
    # By the names of the inputs.
    paths: dict[str, Steps] = {}
    constants: list[tuple[Steps, Constant]] = []
    # The parameters that a call may leave out, since their constants are their defaults.
    optional: list[str] = []
    # Those of the lists, tuples and dicts.
    lengths: list[tuple[Steps, int]] = []
    # Each dict with its keys, if the model's result depends on their order.
    key_orders: list[tuple[Steps, Steps]] = []
    # Each input that the model writes to -> the path of the output that has its new value.
    written: dict[str, str] = {}

    @classmethod
    def flat(cls, inputs: Sequence[str]) -> "Calling":
        return cls([*inputs], {name: [name] for name in inputs})


class Ports(Struct, frozen=True):
    """A converted file's name, or its place, for each of a model's inputs and outputs."""

    # None for an input that the file does not take, since no op reads it or it is kept.
    inputs: list[str | int | None]
    # Empty if it gives them all in order. None for state that the runtime keeps.
    outputs: list[str | int | None] = []

    @classmethod
    def by_name(
        cls, inputs: Sequence[str], taken: Sequence[str], outputs: Sequence[str | None]
    ) -> "Ports":
        return cls([name if name in taken else None for name in inputs], [*outputs])

    @classmethod
    def by_place(
        cls,
        count: int,
        order: Sequence[int] | None = None,
        outputs: Sequence[str | int | None] = (),
    ) -> "Ports":
        """`order` has the model's place for each input of the file, if those differ."""
        order = range(count) if order is None else order
        return cls([order.index(x) if x in order else None for x in range(count)], [*outputs])


def steps_of(path: str) -> Steps:
    """From an output's path, such as "[0]['boxes']" or ".logits". Empty for a further output."""
    steps: Steps = []
    if path.startswith(("[", ".")):
        for key, attribute in re.findall(r"""\[('.*?'|".*?"|[^\]]*)\]|\.(\w+)""", path):
            step = attribute or key
            with suppress(ValueError, SyntaxError):
                step = attribute or ast.literal_eval(key)
            steps.append(step if isinstance(step, int | str) else key)
    return steps


def path_text(steps: Steps) -> str:
    return "".join([str(steps[0]), *(f"[{each!r}]" for each in steps[1:])])


def output_names(paths: Sequence[str], inputs: Sequence[str]) -> list[str]:
    """For a converted file: each output's key if no other has it, or else its whole path.

    It is empty if the model names none of them.
    """
    further = {NEW_VALUE.format(name): [f"new_{name}"] for name in inputs}
    steps = [further.get(path) or steps_of(path) for path in paths]
    if not any(isinstance(step, str) for each in steps for step in each):
        return []
    last = Counter(each[-1] for each in steps if each)
    names: list[str] = []
    for each in steps:
        is_own = each and isinstance(each[-1], str) and last[each[-1]] == 1
        name = re.sub(r"\W", "_", "_".join(map(str, each[-1:] if is_own else each)), flags=re.ASCII)
        name = name if name.isidentifier() else f"output_{name}".rstrip("_")
        while name in names or name in inputs:
            name += "_out"
        names.append(name)
    return names
