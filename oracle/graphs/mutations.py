"""Small changes that take a graph to the edge of what an optimiser's rule may match.

A change need not give a valid graph: the caller runs it, and tries another if it does not.
"""

import random
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from oracle.graphs.graph import BATCH, Graph, Leaf, Step
from oracle.graphs.vocabulary import ELEMENTWISE, siblings

# A number that stands alone, and is no part of a name or of a string.
NUMBER = re.compile(r"(?<![\w.'])-?\d+(\.\d+)?(e-?\d+)?(?![\w.])")
# Those that a rule takes for an identity, and those that it must not.
NEAR_IDENTITIES = (0, 1, -1, 2, 0.0, 1.0, 0.5, -0.5, 3.0, 1e-8, 1.000005)
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
RESHAPES = ("reshape", "view", "expand", "layer_norm", "rms_norm", "unflatten")


@dataclass
class Mutator:
    graph: Graph
    # Each tensor that the graph has or computes, as a leaf that could stand in for it.
    seen: Mapping[str, Leaf]
    rng: random.Random
    # Gives another graph to join to this one.
    donor: Callable[[], Graph]

    def mutated(self) -> Graph:
        """The same graph, if the change that was drawn does not apply."""
        (change,) = self.rng.choices([*CHANGES], [*CHANGES.values()])
        try:
            return change(self).pruned()
        except IndexError:
            # There was nothing to choose from.
            return self.graph

    def swap_operands(self) -> Graph:
        name, step = self._step(lambda step: len(step.arguments) > 1)
        places = [
            i for i, x in enumerate(step.arguments) if x in self.seen or step.op in ELEMENTWISE
        ]
        one = self.rng.choice(places)
        other = self.rng.choice([each for each in places if each != one])
        swapped = _with_argument(step, one, step.arguments[other])
        return self.graph.with_step(name, _with_argument(swapped, other, step.arguments[one]))

    def swap_constant_and_input(self) -> Graph:
        name, leaf = self._leaf()
        return self.graph.with_leaf(name, leaf._replace(is_constant=not leaf.is_constant))

    def take_a_sibling(self) -> Graph:
        name, step = self._step(lambda step: bool(siblings(step.op)))
        return self.graph.with_step(name, step._replace(op=self.rng.choice(siblings(step.op))))

    def add_a_user(self) -> Graph:
        graph = self.graph
        inner = self.rng.choice([x for x in self._results() if x not in graph.outputs])
        if self.rng.random() < 0.5:
            return replace(graph, outputs=(*graph.outputs, inner))
        name, step = (
            graph.fresh_name(),
            Step(self.rng.choice(["add", "mul"]), (graph.outputs[0], inner)),
        )
        return replace(graph.with_step(name, step), outputs=(name, *graph.outputs[1:]))

    def read_another_value(self) -> Graph:
        name, step = self._step()
        earlier = [*self.graph.leaves, *self.graph.steps]
        old = self.rng.choice(self.graph.operands(name))
        new = self.rng.choice(earlier[: earlier.index(name)])
        return self.graph.with_step(name, step.renamed({old: new}))

    def change_a_broadcast(self) -> Graph:
        name, leaf = self._leaf()
        shape, at = leaf.shape, self.rng.randrange(len(leaf.shape) + 1)
        other = self.seen[self.rng.choice([*self.seen])].shape
        new = self.rng.choice(
            [
                (*shape[:at], 1, *shape[at + 1 :]),
                (*shape[:at], 1, *shape[at:]),
                (self.rng.choice([1, 2]), *shape),
                shape[at:],
                shape[::-1],
                other,
                other[at : at + 1] + (1,) * (len(other) - at - 1),
            ]
        )
        return self.graph.with_leaf(name, leaf._replace(shape=new, layout=()))

    def change_a_size(self) -> Graph:
        """Where two sizes are equal or 1, a wrong axis gives no error."""
        sizes = [size for leaf in self.graph.leaves.values() for size in leaf.shape]
        return resized(self.graph, {self.rng.choice(sizes): self.rng.choice([1, 8, *sizes])})

    def change_a_number(self) -> Graph:
        name, step, at = self._argument(lambda text: bool(NUMBER.search(text)))
        text = step.arguments[at]
        found = self.rng.choice([*NUMBER.finditer(text)])
        others: tuple[float, ...] = NEAR_IDENTITIES
        if not (found[1] or found[2]):
            old = int(found[0])
            others = (old + 1, old - 1, -old, 0, 1, -1, -2)
        new = f"{text[: found.start()]}{self.rng.choice(others)}{text[found.end() :]}"
        return self.graph.with_step(name, _with_argument(step, at, new))

    def flip_a_flag(self) -> Graph:
        name, step, at = self._argument(lambda text: text.endswith(("True", "False")))
        old, new = ("True", "False") if step.arguments[at].endswith("True") else ("False", "True")
        # In training, a norm writes to its statistics and a dropout is random.
        if step.op in ("dropout", "batch_norm", "instance_norm") or "inplace" in step.arguments[at]:
            return self.graph
        return self.graph.with_step(
            name, _with_argument(step, at, step.arguments[at].replace(old, new))
        )

    def make_a_number_a_tensor(self) -> Graph:
        name, step, at = self._argument(lambda text: bool(NUMBER.fullmatch(text)))
        if step.op not in ELEMENTWISE:
            return self.graph
        value, result = float(step.arguments[at]), self.seen.get(name, Leaf(()))
        shape = self.rng.choice([(), (1,), result.shape[-1:], (1,) * (len(result.shape) + 1)])
        leaf = Leaf(shape, result.dtype, self.rng.random() < 0.8, (value, value))
        added = self.graph.fresh_name()
        return self.graph.with_leaf(added, leaf).with_step(name, _with_argument(step, at, added))

    def fill_a_constant(self) -> Graph:
        name, leaf = self._leaf(lambda leaf: leaf.is_constant and leaf.dtype != "bool")
        between = self.rng.choice([(0, 0), (1, 1), (-1, -1), (-3, -1), (1, 3), (0, 1)])
        return self.graph.with_leaf(name, leaf._replace(between=between))

    def use_integers(self) -> Graph:
        """In 8 and 16 bits they span the dtype, so that arithmetic overflows."""
        dtype, graph = self.rng.choice(INTEGERS), self.graph
        whole = {"int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767)}.get(dtype, ())
        floats = [name for name, leaf in graph.leaves.items() if leaf.dtype == "float32"]
        for name in floats if self.rng.random() < 0.7 else [self.rng.choice(floats)]:
            leaf = graph.leaves[name]
            graph = graph.with_leaf(name, leaf._replace(dtype=dtype, between=leaf.between or whole))
        return graph

    def change_a_layout(self) -> Graph:
        name, leaf = self._leaf(lambda leaf: len(leaf.shape) > 1)
        rank = len(leaf.shape)
        channels_last = (0, *range(2, rank), 1)
        layout = self.rng.choice([channels_last, tuple(self.rng.sample(range(rank), rank))])
        is_usual = layout == tuple(range(rank))
        return self.graph.with_leaf(name, leaf._replace(layout=() if is_usual else layout))

    def leave_out_a_step(self) -> Graph:
        name, _ = self._step()
        return self.graph.redirected(name, self.rng.choice(self.graph.operands(name)))

    def repeat_a_step(self) -> Graph:
        """On its own result, since optimisers merge like neighbours."""
        name, step = self._step()
        added, first = self.graph.fresh_name(), self.rng.choice(self.graph.operands(name)[:1])
        return self.graph.redirected(name, added).with_step(added, step.renamed({first: name}))

    def splice_another_graph(self) -> Graph:
        """It takes one of this graph's values, and its result goes where that value went."""
        graph, donor = self.graph, self.donor()
        at = self.rng.choice([*graph.outputs, *graph.outputs, *self.seen])
        own, theirs = self.seen[at].shape, donor.leaves[donor.inputs[0]].shape
        donor = resized(donor, dict(zip(theirs[::-1], own[::-1], strict=False)))
        prefix = graph.fresh_name()
        donor = donor.renamed({x: f"{prefix}_{x}" for x in (*donor.leaves, *donor.steps)})
        donor, graph = donor.redirected(donor.inputs[0], at), graph.redirected(at, donor.outputs[0])
        return Graph(
            {**graph.leaves, **donor.leaves}, {**graph.steps, **donor.steps}, graph.outputs
        )

    def _results(self) -> list[str]:
        return [name for name in self.graph.steps if name in self.seen]

    def _step(self, fits: Callable[[Step], bool] = bool) -> tuple[str, Step]:
        return self.rng.choice([each for each in self.graph.steps.items() if fits(each[1])])

    def _leaf(self, fits: Callable[[Leaf], bool] = bool) -> tuple[str, Leaf]:
        return self.rng.choice([each for each in self.graph.leaves.items() if fits(each[1])])

    def _argument(self, fits: Callable[[str], bool]) -> tuple[str, Step, int]:
        name, step = self._step(lambda step: any(map(fits, step.arguments)))
        return name, step, self.rng.choice([i for i, x in enumerate(step.arguments) if fits(x)])


# Each with how often it is tried.
CHANGES: dict[Callable[[Mutator], Graph], int] = {
    Mutator.swap_operands: 4,
    Mutator.swap_constant_and_input: 3,
    Mutator.take_a_sibling: 3,
    Mutator.add_a_user: 2,
    Mutator.read_another_value: 2,
    Mutator.change_a_broadcast: 6,
    Mutator.change_a_size: 3,
    Mutator.change_a_number: 6,
    Mutator.flip_a_flag: 1,
    Mutator.make_a_number_a_tensor: 3,
    Mutator.fill_a_constant: 2,
    Mutator.use_integers: 2,
    Mutator.change_a_layout: 1,
    Mutator.leave_out_a_step: 1,
    Mutator.repeat_a_step: 1,
    Mutator.splice_another_graph: 5,
}


def resized(graph: Graph, new: Mapping[int | str, int | str]) -> Graph:
    """With other sizes in its leaves, and in the shapes that its ops are given."""

    def number(found: re.Match[str]) -> str:
        return str(new.get(int(found[0]), found[0])) if found[0].isdigit() else found[0]

    leaves = {
        name: leaf._replace(shape=tuple(new.get(size, size) for size in leaf.shape))
        for name, leaf in graph.leaves.items()
    }
    steps = {
        name: Step(op, tuple(NUMBER.sub(number, x) if op in RESHAPES else x for x in arguments))
        for name, (op, arguments) in graph.steps.items()
    }
    return Graph(leaves, steps, graph.outputs)


def with_a_dynamic_batch(graph: Graph) -> tuple[Graph, int]:
    """The first size of its first input is dynamic, in each input that has it. Also that size."""
    first = graph.leaves[graph.inputs[0]].shape[:1]
    if not first or int(first[0]) < 2:
        return graph, 1
    for name in graph.inputs:
        if (leaf := graph.leaves[name]).shape[:1] == first:
            graph = graph.with_leaf(name, leaf._replace(shape=(BATCH, *leaf.shape[1:])))
    return graph, int(first[0])


def _with_argument(step: Step, at: int, text: str) -> Step:
    return Step(step.op, (*step.arguments[:at], text, *step.arguments[at + 1 :]))
