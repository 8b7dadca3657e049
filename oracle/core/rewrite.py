"""A rewrite: another way to say an op. `oracle` exports it, so it imports no library."""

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

    def takes(self, op: str) -> bool:
        parts = op.split(".")
        return not {op, ".".join(parts[:2]), f"{parts[0]}.*", "*.*"}.isdisjoint(self.ops)


def rewrite(
    ops: str,
    *,
    cost: str = "",
    specs: str = "",
    error: str = "",
    on_node: bool = False,
    order: int = LIBRARY,
) -> Callable[[Callable[..., Any]], Rewrite]:
    """Decorate `function(op, *args, **kwargs)`, which returns what the op would.

    It returns `NotImplemented` where it does not apply, and its docstring says where that is.
    `ops` has names such as "aten.grid_sampler", "mylib.op", "tf.Conv2D" or "onnx.Conv". After
    the first, a name may leave out that prefix.
    With `on_node`, the function gets a `torch.fx.Node` before
    anything is traced, and returns a function to call in its place, and that one's arguments.
    """
    names = ops.replace(",", " ").split() if isinstance(ops, str) else []
    graph = names[0].partition(".")[0] if names else ""
    if graph in ("", "torch") or "." not in names[0]:
        raise ValueError(
            f'rewrite takes ops such as "aten.gather", "tf.Conv2D" or "onnx.Conv", not {ops!r}'
        )
    full = tuple(f"{graph}.{name.removeprefix(f'{graph}.')}" for name in names)
    return lambda function: Rewrite(
        function, full, cost, tuple(specs.split()), error, on_node, order
    )
