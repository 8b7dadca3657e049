"""A rewrite: another way to say an op. `oracle` exports it, so it imports no library."""

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# The start of an op's name says which kind of graph it is in. Any other is a library of torch ops.
OTHER_GRAPHS = ("tf", "onnx")
# The kind of file in which each framework's models are rewritten.
SUFFIXES = {"torch": ".pt2", "tf": ".pb", "onnx": ".onnx"}
# From the cheapest kind of remedy to the dearest.
REMOVAL, DECOMPOSITION, LIBRARY = 1, 2, 3


class Declined(Exception):
    """A rewrite does not apply. The message says why."""


def require(condition: object, why: str) -> None:
    """In a rewrite: unless the condition holds, it does not apply, and `why` is the reason."""
    if not condition:
        raise Declined(why)


def unless_declined(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a function that runs a rewrite, or None if that does not apply."""
    try:
        result = function(*arguments)
    except Declined:
        return None
    return None if result is NotImplemented else result


@dataclass(frozen=True)
class Rewrite:
    function: Callable[..., Any]
    # Such as "aten.grid_sampler". "aten.*" is any op of ATen's, and "*.*" any op at all.
    ops: tuple[str, ...]
    cost: str
    # The specs on whose generated cases it is proved.
    specs: tuple[str, ...]
    # Words of an error that it is known to mend, where no node need fail alone.
    error: str
    on_node: bool
    order: int
    # The op's arguments as a pattern, if the rewrite spans the nodes that make them.
    reads: str

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def graph(self) -> str:
        start = self.ops[0].partition(".")[0]
        return start if start in OTHER_GRAPHS else "aten"

    @property
    def summary(self) -> str:
        """What it does, and where it applies."""
        return " ".join((inspect.getdoc(self.function) or "").split())

    def why_not(self, attempt: Callable[[], Any]) -> str:
        """Empty if it applies. `attempt` runs it on one node."""
        try:
            if attempt() is not NotImplemented:
                return ""
        except Declined as declined:
            if str(declined):
                return str(declined)
        return f"it is outside its limits. {self.summary}".strip()

    def takes(self, op: str) -> bool:
        parts = op.split(".")
        return not {op, ".".join(parts[:2]), f"{parts[0]}.*", "*.*"}.isdisjoint(self.ops)


def rewrite(
    ops: str,
    *,
    reads: str = "",
    cost: str = "",
    specs: str = "",
    error: str = "",
    on_node: bool = False,
    order: int = LIBRARY,
) -> Callable[[Callable[..., Any]], Rewrite]:
    """Decorate `function(op, *args, **kwargs)`, which returns what the op would.

    Where it does not apply, it says why with `require`, or it returns `NotImplemented`.
    `ops` has names such as "aten.grid_sampler", "mylib.op", "tf.Conv2D" or "onnx.Conv". After
    the first, a name may leave out that prefix.
    With `reads`, such as "matmul(weight, x), bias", it gets those names in place of the arguments.
    With `on_node`, the function gets a `torch.fx.Node` before
    anything is traced, and returns a function to call in its place, and that one's arguments.
    """
    names = ops.replace(",", " ").split() if isinstance(ops, str) else []
    graph = names[0].partition(".")[0] if names else ""
    if graph in ("", "torch") or "." not in names[0]:
        raise ValueError(
            f'rewrite takes ops such as "aten.gather", "tf.Conv2D" or "onnx.Conv", not {ops!r}'
        )
    if reads and (on_node or not _is_a_pattern(reads)):
        raise ValueError(
            f'reads takes arguments such as "matmul(weight, x), bias", without on_node: {reads!r}'
        )
    full = tuple(f"{graph}.{name.removeprefix(f'{graph}.')}" for name in names)
    return lambda function: Rewrite(
        function, full, cost, tuple(specs.split()), error, on_node, order, reads
    )


def _is_a_pattern(reads: str) -> bool:
    try:
        parts = [*ast.walk(ast.parse(f"op({reads})", mode="eval").body)]
    except SyntaxError:
        return False
    calls = [each for each in parts if isinstance(each, ast.Call)]
    is_plain = all(isinstance(each, ast.Call | ast.Name | ast.Load) for each in parts)
    return is_plain and all(isinstance(each.func, ast.Name) for each in calls)
