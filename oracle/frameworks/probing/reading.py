"""What one run of a graph shows: what each input is for, and whether the inputs were valid."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from oracle.core.model import Arrays, Node
from oracle.frameworks.graph import Graph
from oracle.frameworks.probing import windows
from oracle.generate.model_values import Role
from oracle.judge import op_table as ops

DECISIONS = ops.DECIDING | ops.REMAINDERS | ops.BRANCHES | ops.LOGIC | ops.ROUNDINGS
DECISIONS |= ops.FINITE_TESTS


class Reading:
    def __init__(self, graph: Graph, inputs: Arrays) -> None:
        """Raises if the graph does."""
        self.roles = {name: Role() for name in inputs}
        # Why a result may have no one right value, each with its node.
        self.oddities: set[tuple[str, str]] = set()
        # Whether arithmetic on finite numbers gave one that is not.
        self.left_the_finite = False
        self.shapes: dict[str, tuple[int, ...]] = {}
        # The tests and branches that the inputs' values decide -> the results that they gave.
        self.outcomes: dict[str, set[bool]] = {}
        self.branches: dict[str, Node] = {}
        # The constants that sizes and positions are compared with.
        self.landmarks: set[int] = set()
        # How many times larger the input must be for the widest kernel to fit in it.
        self.shortfall = 0.0
        # For each strided node and axis: what its stride leaves over of its input, and the stride.
        self.phases: set[tuple[str, int, tuple[int, int]]] = set()
        # Each input that is joined to other values, as a cache is -> the axes along which.
        self.joined: dict[str, set[int]] = defaultdict(set)
        # Each weight whose rows the inputs' values choose -> itself, and those rows.
        self.lookups: dict[str, tuple[np.ndarray, set[int]]] = {}
        # The inputs and the weights that get new values from the inputs.
        self.written: set[str] = set()
        self._spatial = graph.spatial
        # Each value -> the inputs that it depends on, and those whose own numbers it holds.
        self._depends = {name: {name} for name in inputs}
        self._holds = {name: {name} for name in inputs}
        # Each integer -> the inputs that it is computed from and grows with.
        self._grows = {name: {name} for name in inputs}
        # Each view -> the value whose memory it has.
        self._bases = {name: name for name in (*inputs, *graph.buffers)}
        # The values that depend on a learnt weight.
        self._learnt = {name for name, array in graph.weights.items() if array.size > 1}
        # The values that depend on a size.
        self._sized: set[str] = set()
        self._not_finite = {name for name, array in inputs.items() if not _is_finite(array)}
        graph.run(graph.whole, inputs, watch=self._watch)
        self.written.update(name for name, new in graph.updates.items() if new in self._depends)

    def _watch(self, node: Node, arguments: dict[str, Any], results: list[Any]) -> None:
        op = ops.plain_name(node.op)
        arrays = [each for each in results if isinstance(each, np.ndarray)]
        if arrays:
            self.shapes[node.name] = arrays[0].shape
        self._follow(node, op, arguments, arrays)
        if op in ops.READS | ops.WRITES or op == "onehot":
            self._note_table(node, op, arguments, arrays[0])
        self._note_use(node, op, arguments, arrays)
        if op in DECISIONS:
            self._note_decision(node, op, arguments, results[0])
        if node.computes_sizes and op in ("mul", "truediv"):
            self.landmarks.update(_where_float32_rounds_apart(op, node.attributes))
        if op in ops.SLICES and arrays:
            self._note_slice(node, arguments)
        if op in ops.JOINS:
            self._note_join(arguments, arrays[0])
        if arrays and op in windows.OPS:
            window = windows.read(node, [*arguments.values()], arrays[0], self._spatial)
            self.shortfall = max(self.shortfall, window.shortfall)
            self.phases.update((node.name, *each) for each in enumerate(window.phases))
            if not window.fits:
                self.oddities.add((node.name, "its input is smaller than its window"))
        if why := why_undefined(node, op, [*arguments.values()], arrays):
            self.oddities.add((node.name, why))
        self._note_range(node, op, arguments, results)

    def _follow(
        self, node: Node, op: str, arguments: dict[str, Any], results: Sequence[np.ndarray]
    ) -> None:
        reads_a_size = op in ops.SHAPED_LIKE or op == "symsize"
        depends = {each for name in arguments for each in self._depends.get(name, ())}
        holding = [*arguments][:1] if op in ops.READS or node.is_view else arguments
        holds = {each for name in holding for each in self._holds.get(name, ())}
        grows = {each for name in holding for each in self._grows.get(name, ())}
        is_bounded = reads_a_size or op in ops.REMAINDERS
        carries = op in ops.CARRIES | ops.READS or node.is_view
        for name in node.outputs:
            if depends and not reads_a_size:
                self._depends[name] = depends
            if holds and carries and results and results[0].dtype != bool:
                self._holds[name] = holds
            if (reads_a_size and depends) or not self._sized.isdisjoint(arguments):
                self._sized.add(name)
            if grows and results and results[0].dtype.kind in "iu" and not is_bounded:
                self._grows[name] = grows
            if not self._learnt.isdisjoint(arguments):
                self._learnt.add(name)
            if node.is_view and node.inputs[0] in self._bases:
                self._bases[name] = self._bases[node.inputs[0]]
        if node.is_in_place and depends:
            self._depends[node.inputs[0]] = depends
            self.written.update(filter(None, [self._bases.get(node.inputs[0])]))

    def _note_table(
        self, node: Node, op: str, arguments: dict[str, Any], result: np.ndarray
    ) -> None:
        data, *others = arguments
        if op == "onehot":
            indices, sizes = [data], result.shape[-1:]
        else:
            # After an embedding's ids come its offsets, and after a scatter's come its values.
            indices, shape = others if op == "index" else others[:1], np.shape(arguments[data])
            axis = node.attributes.get("dim", node.attributes.get("axis"))
            if op.startswith("embedding") or (axis is None and node.op == "Gather"):
                axis = 0
            elif node.op == "GatherV2" and others[1:]:
                axis = int(arguments[others[1]])
            sizes = shape if axis is None else shape[axis:][:1]
        is_weight = op in ops.READS and data not in self._depends and np.ndim(arguments[data]) > 1
        if is_weight and not any(index in self._depends for index in indices):
            # A table of positions is read to its end only at that length.
            self.landmarks.update(sizes if self._sized.intersection(indices) else ())
        if is_weight and indices and indices[0] in self._depends and op in ops.LOOKUPS and not axis:
            table, rows = self.lookups.setdefault(data, (arguments[data], set()))
            rows.update((np.ravel(arguments[indices[0]]).astype(int) % len(table)).tolist())
        for role in self._roles_of(self._holds, indices):
            role.weights += [arguments[data]] if is_weight else []
            role.tables = sorted({*role.tables, *sizes} - {0, 1}, reverse=True)
            role.is_one_hot |= op == "onehot"
            role.is_distinct |= op in ops.WRITES and not node.attributes.get("accumulate")

    def _note_decision(self, node: Node, op: str, arguments: dict[str, Any], result: Any) -> None:
        depends = self._roles_of(self._depends, arguments)
        if op in ops.BRANCHES:
            if (predicate := node.inputs[0]) in self._depends:
                self.outcomes[node.name] = {bool(arguments[predicate])}
                self.branches[node.name] = node
            return
        constants = self._constants(node, arguments)
        if not depends:
            if not self._sized.isdisjoint(arguments):
                self.landmarks.update(int(abs(each)) for each in constants if abs(each) > 3)
            return
        if op in ops.LOGIC or (op in ops.COMPARISONS and constants):
            self.outcomes[node.name] = {*np.unique(np.asarray(result, bool)).tolist()}
        for role in depends:
            role.marks.update(constants if op in ops.DECIDING else ())
            role.is_rounded |= op in ops.ROUNDINGS
        for role in self._roles_of(self._holds, arguments):
            role.special_ids.update(constants if op in ops.COMPARISONS else ())
        # `x != x` is a test for NaN too.
        is_self_test = op in ops.COMPARISONS and len(arguments) == 1 and not constants
        if op in ops.FINITE_TESTS or is_self_test:
            # After a learnt layer, such a test is for the model's own results.
            is_raw = self._learnt.isdisjoint(arguments)
            for role in depends if is_raw else self._roles_of(self._holds, arguments):
                role.marks.update((np.nan, np.inf, -np.inf))

    def _note_use(
        self, node: Node, op: str, arguments: dict[str, Any], results: Sequence[np.ndarray]
    ) -> None:
        only_moves = node.is_view or op in ops.CARRIES | ops.SHAPED_LIKE | {"symsize"}
        # Without a number of classes, torch makes as many as the largest id needs.
        looks_up = op in ops.LOOKUPS or node.op == "OneHot"
        bits = 8 * results[0].itemsize if results and results[0].dtype.kind in "iu" else 0
        for place, name in enumerate(arguments):
            is_count = op in ops.BIT_SHIFTS and place > 0
            is_taken_apart = op in ops.DIVISIONS | ops.BIT_SHIFTS and place == 0
            is_cheap = op in ops.INTEGER_ARITHMETIC or is_taken_apart or looks_up
            for role in self._roles_of(self._grows, [name]):
                role.is_divided |= is_taken_apart or op in ops.BITWISE
                role.is_multiplied |= op == "mul" and bits > 0
                role.shifted_bits = max(role.shifted_bits, bits * is_count)
                role.may_count |= not (is_cheap or (only_moves and place == 0))
            for role in self._roles_of(self._holds, [name]):
                role.is_centred |= op in ops.CENTRING and self._learnt.isdisjoint([name])

    def _note_slice(self, node: Node, arguments: dict[str, Any]) -> None:
        """A slice that ends beyond its input is a cap or a chunk, which a larger size meets."""
        data, *others = arguments
        ends = [node.attributes.get("end")]
        for name in others[1:2] or others:
            if name not in self._depends and name not in self._sized:
                ends += np.ravel(arguments[name]).tolist()
        longest = max(np.shape(arguments[data]), default=0)
        if data in self._depends:
            self.landmarks.update(x for x in ends if isinstance(x, int) and longest < x < 2**24)

    def _roles_of(self, inputs: dict[str, set[str]], values: Iterable[str]) -> list[Role]:
        """Those of the inputs that are listed for any of these values."""
        return [self.roles[x] for x in {each for name in values for each in inputs.get(name, ())}]

    def _constants(self, node: Node, arguments: dict[str, Any]) -> list[float]:
        """The single numbers among a node's arguments that neither a value nor a size decides."""
        found = [node.attributes.get(each) for each in ("other", "min", "max", "0", "1")]
        found += [
            np.asarray(value).item()
            for name, value in arguments.items()
            if name not in self._depends and name not in self._sized and np.size(value) == 1
        ]
        return [each for each in found if isinstance(each, int | float) and abs(each) < 2**24]

    def _note_join(self, arguments: dict[str, Any], result: np.ndarray) -> None:
        parts = {name: x for name, x in arguments.items() if np.ndim(x) == result.ndim}
        first = next(iter(parts), "")
        # A cache comes first, and what is appended to it is computed.
        if first in self.roles and not self.roles.keys() >= parts.keys():
            pairs = enumerate(zip(parts[first].shape, result.shape, strict=True))
            self.joined[first].update(axis for axis, (own, whole) in pairs if own < whole)

    def _note_range(
        self, node: Node, op: str, arguments: dict[str, Any], results: list[Any]
    ) -> None:
        made = {n for n, x in zip(node.outputs, results, strict=True) if not _is_finite(x)}
        read = self._not_finite.intersection(arguments)
        self._not_finite |= made
        if made and not read and op not in ops.CARRIES | {"full", "fulllike", "scalartensor"}:
            self.left_the_finite |= not self._depends.keys().isdisjoint(made)
        # Only selections and tests promise what becomes of a NaN. A maximum or a cast does not.
        is_defined = op in ops.SELECTIONS | ops.COMPARISONS | ops.SHAPED_LIKE | ops.FINITE_TESTS
        if read and not is_defined and not node.is_view and not node.computes_sizes:
            had_nan = any(np.isnan(arguments[name]).any() for name in read)
            if had_nan and not any(np.isnan(x).any() for x in results if not _is_finite(x)):
                self.oddities.add((node.name, "it drops a NaN"))


def _where_float32_rounds_apart(op: str, arguments: dict[str, Any]) -> list[int]:
    """The first size that a scale takes to another whole number in float32 than in Python."""
    sizes = np.arange(1, 4096)
    for scale in (each for each in arguments.values() if isinstance(each, float) and each):
        function = np.multiply if op == "mul" else np.divide
        wide, narrow = (function(sizes.astype(x), x(scale)) for x in (np.float64, np.float32))
        return [n for x in (np.floor, np.ceil) for n in sizes[x(wide) != x(narrow)][:1].tolist()]
    return []


def _is_finite(value: Any) -> bool:
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    # The sum is quicker, and is finite for nearly every finite array.
    return not is_float or bool(np.isfinite(value.sum()) or np.isfinite(value).all())


def why_undefined(node: Node, op: str, arguments: list[Any], results: list[np.ndarray]) -> str:
    """A source may give a result for these, but promises none."""
    if not (arguments and results and isinstance(arguments[0], np.ndarray)):
        return ""
    first, last, result = arguments[0], np.asarray(arguments[-1]), results[0]
    if result.dtype.kind in "iu":
        if op in ops.DIVISIONS and len(arguments) > 1 and not last.all():
            return "it divides an integer by zero"
        if op in ops.SHIFTS and len(arguments) > 1 and (last < 0).any():
            return "its count is negative"
        if node.op in ("LeftShift", "RightShift") and (last >= 8 * result.itemsize).any():
            return "its count is not within the width"
        if op in ops.CASTS and first.dtype.kind == "f" and not (np.abs(result - first) < 1).all():
            return "a number does not fit in its integer type"
    if op in ops.NEEDS_AN_ELEMENT and result.size and not first.size:
        return "it reduces nothing"
    if node.op.startswith("torchvision.nms") and (first[:, 2:] <= first[:, :2]).any():
        return "a box ends before it starts"
    if op == "searchsorted" and (np.diff(first) < 0).any():
        return "its sequence is not sorted"
    if op == "bucketize" and last.ndim == 1 and (np.diff(last) < 0).any():
        return "its boundaries are not sorted"
    if node.op == "Pad" and node.attributes.get("mode") == "reflect" and len(arguments) > 1:
        pads = np.reshape(arguments[1], (2, -1))
        if pads.shape[1] == first.ndim and (pads.max(0) >= np.maximum(first.shape, 1)).any():
            return "it reflects more than there is"
    return ""
