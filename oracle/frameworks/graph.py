"""A model as a list of nodes, which can be run one by one on NumPy arrays. Runs in a worker."""

import abc
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oracle.core.case import Case
from oracle.core.model import Arrays, Node, Piece
from oracle.core.verdict import Reference
from oracle.judge.rounding import Errors

# A piece whose inputs are all constant gets this one, since a model needs an input.
DUMMY_INPUT = "dummy"
# The output that a piece has for it: the input, negated.
DUMMY_OUTPUT = "dummy_out"
# Bytes of weights above which moving them costs more than converting the nodes.
LARGE_WEIGHTS = 2**24
# How many turns of a loop its body is tried on.
TURNS = 2
WIDER = {"f": "float64", "c": "complex128"}
NARROWER = {"float64": "float32", "complex128": "complex64"}

# Called with each node that runs, its arguments and its results.
Watcher = Callable[[Node, dict[str, Any], list[Any]], None]


class Part(NamedTuple):
    nodes: list[Node]
    feeds: list[str]
    constants: Arrays
    outputs: list[str]
    # Each feed that an earlier call gives its value -> that value.
    carried: Mapping[str, str] = {}


class Graph(abc.ABC):
    """What differs between frameworks is abstract."""

    # What computes the nodes, as the verdict names it.
    source: str
    nodes: list[Node]
    inputs: list[str]
    outputs: list[str]
    weights: Arrays
    # The weights that a node may write to.
    buffers: Collection[str] = ()
    # Each buffer that is replaced, and not written to -> the value that it has for the next call.
    updates: Mapping[str, str] = {}
    # The axes of an image's height and width.
    spatial = slice(2, None)
    # Whether it holds only for the inputs that it was recorded on.
    is_recorded = False
    # What a piece shares with the model even if it has none of its nodes, such as the opset.
    header = ""

    @abc.abstractmethod
    def compute(self, node: Node, arguments: dict[str, Any], wide: bool) -> list[Any]:
        """The node's outputs. With `wide`, the floats are in float64, and so must they be."""

    @abc.abstractmethod
    def emit(
        self, part: Part, case: Case, reference: Reference, seen: Arrays, folder: str
    ) -> Piece:
        """The part as a model of its own. `seen` has an example of each value."""

    def body(self, node: Node, arguments: dict[str, Any]) -> tuple["Graph", list[Arrays]]:
        """The graph that a branch or a loop runs on these arguments, and its first inputs."""
        raise NotImplementedError

    @property
    def whole(self) -> Part:
        return Part(self.nodes, self.inputs, self.weights, self.outputs)

    def in_use(self) -> list[Node]:
        """The nodes that an output or a later call may depend on."""
        needed, found = {*self.outputs, *self.updates.values()}, list[Node]()
        for node in reversed(self.nodes):
            if node.is_in_place or not needed.isdisjoint(node.outputs):
                needed.update(node.inputs)
                found.insert(0, node)
        return found

    def run(
        self,
        part: Part,
        inputs: Arrays,
        *,
        wide: bool = False,
        errors: Errors | None = None,
        watch: Watcher | None = None,
        earlier: Sequence[Arrays] = (),
    ) -> list[np.ndarray]:
        """Each run starts from the same state, and then makes the `earlier` calls."""
        state, fed = {name: self.updates.get(name, name) for name in self.buffers}, dict[str, Any]()
        for each in earlier:
            wanted = part._replace(outputs=[*state.values(), *part.carried.values()])
            values = self.run(wanted, each | fed, wide=wide, errors=errors)
            part = part._replace(constants=part.constants | dict(zip(state, values, strict=False)))
            fed = dict(zip(part.carried, values[len(state) :], strict=True))
        return self._run_once(part, inputs | fed, wide, errors, watch)

    def _run_once(
        self, part: Part, inputs: Arrays, wide: bool, errors: Errors | None, watch: Watcher | None
    ) -> list[np.ndarray]:
        values: dict[str, Any] = dict(part.constants)
        for name, array in (inputs | part.constants).items():
            if not isinstance(array, np.ndarray):
                # A loop's body may be given a list of tensors.
                values[name] = array
            elif name not in self.weights or name in self.buffers:
                values[name] = _widened(array.copy()) if wide else array.copy()
        last = {name: node.name for node in part.nodes for name in node.inputs}
        kept = {*part.outputs, *(name for node in part.nodes for name, _ in node.branch)}
        with np.errstate(all="ignore"):
            for node in part.nodes:
                if all(bool(values[name]) == side for name, side in node.branch):
                    arguments = {name: values[name] for name in node.inputs if name in values}
                    results = self._step(node, arguments, wide, errors)
                    if watch:
                        watch(node, arguments, results)
                    values.update(zip(node.outputs, results, strict=True))
                for name in {name for name in node.inputs if last[name] == node.name} - kept:
                    values.pop(name, None)
        results = [values[name] for name in part.outputs]
        # A list of tensors stays as it is.
        return [np.asarray(each) if np.isscalar(each) else each for each in results]

    def _step(
        self, node: Node, arguments: dict[str, Any], wide: bool, errors: Errors | None
    ) -> list[Any]:
        if errors:
            results = self.compute(node, errors.before(node, arguments), False)
            return errors.after(node, arguments, results)
        if not wide:
            return self.compute(node, arguments, False)
        try:
            # Weights are widened one node at a time, which keeps the memory near their own size.
            results = self.compute(node, {n: _widened(a) for n, a in arguments.items()}, True)
        except Exception:
            # The native run worked, so this op has no float64 kernel.
            results = self.compute(node, {n: _narrowed(a) for n, a in arguments.items()}, False)
        return [*map(_widened, results)]


def _widened(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in WIDER:
        return value.astype(WIDER[value.dtype.kind], copy=False)
    return value


def _narrowed(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.name in NARROWER:
        return value.astype(NARROWER[value.dtype.name])
    return value


def mark_sizes(
    nodes: Sequence[Node], weights: Collection[str], shapes: Collection[str], steps: Collection[str]
) -> None:
    """Mark the nodes that read a shape, by the ops `shapes`, or compute on one, by `steps`."""
    sizes: set[str] = set()
    literals = set(weights)
    for node in nodes:
        on_sizes = {*node.inputs} - literals <= sizes and not sizes.isdisjoint(node.inputs)
        if node.op == "Constant":
            literals.update(node.outputs)
        elif node.op in shapes or (on_sizes and node.op in steps):
            sizes.update(node.outputs)
        else:
            # What is computed from constants is one too, such as the factor of a size.
            literals.update(node.outputs if node.inputs and literals >= {*node.inputs} else ())
            continue
        node.computes_sizes = True


def source_line(trace: str) -> str:
    """The innermost frame that is the model's own, and not that of a layer in torch."""
    frames = re.findall(r'File "([^<].*)", line (\d+), in \S+\n? *((?!File ").*)', trace)
    own = [
        each for each in frames if not re.search("/torch/|/oracle/frameworks/", each[0])
    ] or frames
    return "{}:{}: {}".format(*own[-1]).rstrip(": ") if own else ""
