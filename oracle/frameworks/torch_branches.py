"""The branches that torch froze when it captured a module: an export's guards, and a trace's."""

import ast
import functools
import linecache
import os
import re
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from oracle.generate.size_space import Guard
from oracle.judge.exceptions import NEUTRAL
from oracle.stages.torch_private import flatten, guards_of, is_from_a_script

LIBRARIES = tuple(os.path.dirname(each) + os.sep for each in (torch.__file__, __file__))
# They hand a tensor's values to Python, and a trace holds what they gave as constants.
TO_PYTHON = {"__bool__", "__int__", "__float__", "__index__", "__contains__", "__array__"}
TO_PYTHON |= {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero"}
# Under a trace, a size is a tensor too.
SIZES = {"size", "numel", "shape", "dim"}
CHOOSING = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "nms"}
ARITHMETIC = re.compile(r"(__)?r?(add|sub|mul|div|floordiv|floor_divide)(__)?")
ASSERTS = re.compile(r"torch\._(assert|check)")
EMPTINESS = {("gt", 0), ("le", 0), ("eq", 0), ("ne", 0), ("ge", 1), ("lt", 1)}
COMPARES = re.compile(r"(__)?([gl][te]|eq|ne|r?mod|remainder)(__)?")


def export_guards(program: Any, names: Mapping[str, str]) -> list[Guard]:
    """`names` has the user's name for each of the graph's inputs."""

    def named(found: re.Match[str]) -> str:
        # An input is named after its path among the arguments.
        own = re.sub(r"\W+", "_", found[1]).strip("_").lower()
        place = own.removeprefix("flat_args_")
        name = [*names.values()][int(place)] if place.isdigit() else names.get(own, own)
        return f"{name}.shape"

    return [
        Guard(re.sub(r"\bL(\[.*?)\.size\(\)", named, text), own_line(frame))
        for text, frame in guards_of(program)
        if not _only_checks(frame)
    ]


class TracedBranches(torch.overrides.TorchFunctionMode):
    """Watches a trace for the places where the inputs decide what Python does."""

    def __init__(
        self, call: Callable[..., Any], inputs: Sequence[Any], as_len: Callable[[int], int] = int
    ) -> None:
        """`as_len` changes what `len` says of a tensor that is computed from the inputs."""
        super().__init__()
        self._as_len = as_len
        # The first of the model's lines that calls `len` on one.
        self.counting_line = ""
        # The first of the model's lines that reads the inputs' values into Python.
        self.line = ""
        # The branches on how many rows a threshold has kept: on whether it kept any, and others.
        self.on_emptiness: list[traceback.FrameSummary] = []
        self.on_lengths: list[traceback.FrameSummary] = []
        # The numbers that sizes are compared with.
        self.landmarks: set[int] = set()
        self.computes_sizes = False
        # The number of frames that are the caller's, and not the model's.
        self._depth = len(traceback.extract_stack())
        # By id. Each tensor is kept, so that its id is not used again.
        self._values: dict[int, Any] = {}
        self._sizes: dict[int, Any] = {}
        # Those of the values whose length the inputs' values may decide.
        self._chosen: set[int] = set()
        # Those that are such a length, or a sum of some, and a test of one -> whether it is for 0.
        self._lengths: set[int] = set()
        self._tests: dict[int, bool] = {}

        def watched(*tensors: Any) -> Any:
            self._values = {id(each): each for each in tensors}
            with self:
                return call(*tensors)

        with warnings.catch_warnings(action="ignore"):
            module = _Calls(call, watched)
            trace = torch.jit.trace(module, tuple(inputs), strict=False, check_trace=False)
        # Its ops and constants, without the names and the lines that differ between two traces.
        self.ops = re.sub(r"%[\w.]+|___torch_mangle_\d+\.|#.*", "", str(trace.inlined_graph))
        self._values, self._sizes = {}, {}

    @property
    def first_line(self) -> str:
        """Of any kind."""
        frames = [*self.on_lengths, *self.on_emptiness]
        return self.line or self.counting_line or own_line(next(iter(frames), None))

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), keywords: Any = None
    ) -> Any:
        result = function(*args, **(keywords or {}))
        name = getattr(function, "__name__", "")
        name = function.__self__.__name__ if name == "__get__" else name
        given = [*_leaves([args, keywords or {}])]
        for each in filter(torch.is_tensor, given):
            # The ops of a scripted function do not show here, so it may have done anything.
            if id(each) not in self._values and is_from_a_script(each):
                self._values[id(each)] = each
                self._chosen.add(id(each))
        reads_values = any(id(each) in self._values for each in given)
        if reads_values and name in TO_PYTHON:
            stack = traceback.extract_stack()[self._depth :]
            frames = [x for x in stack if not x.filename.startswith(LIBRARIES)]
            if frames and (not _only_checks(frames[-1]) or is_caught(frames)):
                self._note_branch(frames[-1], given[0] if name == "__bool__" else None)
        elif reads_values and (
            name == "__len__" or (name in SIZES and id(given[0]) in self._chosen)
        ):
            # The values may decide its length, so a branch on that is a branch on them.
            frame = next(filter(own_line, reversed(traceback.extract_stack())), None)
            if frame is None:
                return result
            self._values |= {id(each): each for each in _leaves(result) if torch.is_tensor(each)}
            self._lengths.update(id(each) for each in _leaves(result) if torch.is_tensor(each))
            if name == "__len__" and not _only_checks(frame):
                self.counting_line = self.counting_line or own_line(frame)
                return self._as_len(result)
        elif reads_values and name in SIZES:
            self._sizes |= {id(each): each for each in _leaves(result)}
        elif reads_values and not re.fullmatch(r"new_\w+|\w+_like", name):
            written = given[:1] if name == "__setitem__" else _leaves(result)
            made = {id(each): each for each in written if torch.is_tensor(each)}
            self._values |= made
            self._follow_length(name, given, result)
            is_masked = name == "__getitem__" and any(
                getattr(x, "dtype", 0) is torch.bool for x in given[1:]
            )
            chooses = (
                name.partition(".")[0] in CHOOSING
                or is_masked
                or (name == "where" and len(given) == 1)
            )
            if chooses or any(id(each) in self._chosen for each in given):
                self._chosen.update(made)
        elif any(id(each) in self._sizes for each in given if torch.is_tensor(each)):
            self._sizes |= {id(each): each for each in _leaves(result)}
            self.computes_sizes |= bool(ARITHMETIC.fullmatch(name))
            if COMPARES.fullmatch(name):
                self.landmarks.update(x for x in given if isinstance(x, int) and x > 3)
        return result

    def _follow_length(self, name: str, given: Sequence[Any], result: Any) -> None:
        others = [each for each in given if id(each) not in self._lengths]
        is_a_length = len(others) < len(given) and not any(map(torch.is_tensor, others))
        if is_a_length and re.fullmatch(r"(__)?[ri]?add(_|__)?", name) and not any(others):
            self._lengths.add(id(result))
        elif is_a_length and COMPARES.fullmatch(name):
            is_for_none = (name.strip("_"), *others) in EMPTINESS and bool(given[0] > 0)
            self._tests[id(result)] = is_for_none
        else:
            # It may have been written to.
            self._lengths.discard(id(result))

    def _note_branch(self, frame: traceback.FrameSummary, test: Any) -> None:
        if id(test) in self._tests:
            (self.on_emptiness if self._tests[id(test)] else self.on_lengths).append(frame)
        else:
            self.line = self.line or own_line(frame)


class _Calls(torch.nn.Module):
    def __init__(self, module: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.module, self.call = module, call

    def forward(self, *tensors: Any) -> Any:
        return self.call(*tensors)


def _leaves(tree: Any) -> Iterator[Any]:
    for each in flatten(tree):
        yield from each if isinstance(each, torch.Size) else [each]


def own_line(frame: traceback.FrameSummary | None) -> str:
    """Empty for a line of torch's, of ours, or of Python's own library."""
    if frame is None or frame.filename.startswith(LIBRARIES) or frame.lineno is None:
        return ""
    if NEUTRAL.search(frame.filename):
        return ""
    text = linecache.getline(frame.filename, frame.lineno).strip()
    return f"{frame.filename}:{frame.lineno}: {text}".rstrip(": ")


def is_caught(frames: Iterable[traceback.FrameSummary]) -> bool:
    """Whether the model's own code would catch an exception here, and go on."""
    for frame in filter(own_line, frames):
        for node in ast.walk(ast.parse("".join(linecache.getlines(frame.filename)))):
            if isinstance(node, ast.Try) and node.handlers:
                is_inside = node.lineno < (frame.lineno or 0) < node.handlers[0].lineno
                raises = (
                    any(isinstance(x, ast.Raise) for x in ast.walk(each)) for each in node.handlers
                )
                if is_inside and not all(raises):
                    return True
    return False


def _only_checks(frame: traceback.FrameSummary | None) -> bool:
    """Whether it is an `assert`, or an `if` that raises: the model refuses its other side."""
    if not (frame and own_line(frame)) or is_caught([frame]):
        return False
    return frame.lineno in _checking_lines("".join(linecache.getlines(frame.filename)))


@functools.cache
def _checking_lines(text: str) -> set[int]:
    found: set[int] = set()
    for node in ast.walk(ast.parse(text)):
        ends = [*node.body[-1:], *node.orelse[-1:]] if isinstance(node, ast.If) else []
        if isinstance(node, ast.Assert) or any(isinstance(each, ast.Raise) for each in ends):
            assert isinstance(node, ast.Assert | ast.If)
            found.update(range(node.test.lineno, (node.test.end_lineno or node.lineno) + 1))
        elif isinstance(node, ast.Call) and ASSERTS.fullmatch(ast.unparse(node.func)):
            found.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return found
