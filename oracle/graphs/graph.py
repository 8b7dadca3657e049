"""A generated graph: its leaves, one op on each line, and what it returns."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from oracle.graphs.vocabulary import OWNERS, SIGNS, SUBSCRIPT

# In a leaf's shape, the size that is dynamic.
BATCH = "batch"
# A word that is neither an attribute nor in quotes, and so may be the name of a value.
NAME = re.compile(r"""'[^']*'|(?<![\w.])([A-Za-z_]\w*)""")


class Leaf(NamedTuple):
    """An input or a constant."""

    shape: tuple[int | str, ...]
    dtype: str = "float32"
    is_constant: bool = False
    # The least and the most of its values, if not any will do.
    between: tuple[int | float, ...] = ()
    # Its axes from the slowest in memory to the fastest, where that is not their order.
    layout: tuple[int, ...] = ()

    def __str__(self) -> str:
        options = [
            f"{name}={value!r}"
            for name in ("dtype", "between", "layout")
            if (value := getattr(self, name)) != self._field_defaults[name]
        ]
        listed = ", ".join([*map(str, self.shape), *options])
        return f"{'constant' if self.is_constant else 'input'}({listed})"


class Step(NamedTuple):
    """One op. Each argument is its text, such as "v0", "(1, 2)" or "dim=-1"."""

    op: str
    arguments: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        """The words that may name values."""
        return [name for each in self.arguments for name in NAME.findall(each) if name]

    def renamed(self, new: Mapping[str, str]) -> "Step":
        def word(found: re.Match[str]) -> str:
            return new.get(found[1], found[0])

        return Step(self.op, tuple(NAME.sub(word, each) for each in self.arguments))

    def __str__(self) -> str:
        first, *others = self.arguments
        if self.op == SUBSCRIPT:
            return f"{first}[{others[0]}]"
        if self.op in SIGNS and len(others) == 1 and "=" not in others[0]:
            return ast.unparse(ast.parse(f"({first}) {SIGNS[self.op]} ({others[0]})"))
        if OWNERS[self.op]:
            return f"{OWNERS[self.op]}.{self.op}({', '.join(self.arguments)})"
        return f"{first}.{self.op}({', '.join(others)})"


@dataclass(frozen=True)
class Graph:
    leaves: Mapping[str, Leaf]
    # By the name of its result, in order.
    steps: Mapping[str, Step]
    outputs: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([*(f"{name} = {leaf}" for name, leaf in self.leaves.items()), self.body])

    @cached_property
    def body(self) -> str:
        lines = [f"{name} = {step}" for name, step in self.steps.items()]
        return "\n".join([*lines, f"return {', '.join(self.outputs)}"])

    @property
    def inputs(self) -> list[str]:
        return [name for name, leaf in self.leaves.items() if not leaf.is_constant]

    @property
    def is_dynamic(self) -> bool:
        return any(BATCH in leaf.shape for leaf in self.leaves.values())

    def operands(self, name: str) -> list[str]:
        """The values that a step reads."""
        return [x for x in self.steps[name].names if x in self.leaves or x in self.steps]

    def fresh_name(self) -> str:
        taken = {*self.leaves, *self.steps}
        return next(f"n{n}" for n in range(len(taken) + 1) if f"n{n}" not in taken)

    def with_leaf(self, name: str, leaf: Leaf) -> "Graph":
        """In place of any leaf or step of that name."""
        steps = {other: step for other, step in self.steps.items() if other != name}
        return replace(self, leaves={**self.leaves, name: leaf}, steps=steps)

    def with_step(self, name: str, step: Step) -> "Graph":
        """In place of the step of that name, or else at the end."""
        return replace(self, steps={**self.steps, name: step})

    def redirected(self, old: str, new: str) -> "Graph":
        """What read or returned `old` has `new` in its place."""
        steps = {name: step.renamed({old: new}) for name, step in self.steps.items()}
        outputs = dict.fromkeys(new if name == old else name for name in self.outputs)
        return Graph(self.leaves, steps, tuple(outputs))

    def pruned(self) -> "Graph":
        """With only what an output depends on, and each step after those that it reads."""
        seen: set[str] = set()
        ordered: dict[str, Step] = {}

        def visit(name: str) -> None:
            if name not in seen:
                seen.add(name)
                if name in self.steps:
                    for operand in self.operands(name):
                        visit(operand)
                    ordered[name] = self.steps[name]

        for output in self.outputs:
            visit(output)
        leaves = {name: leaf for name, leaf in self.leaves.items() if name in seen}
        return Graph(leaves, ordered, self.outputs)

    def renamed(self, new: Mapping[str, str]) -> "Graph":
        """`new` has a name for every value."""
        return Graph(
            {new[name]: leaf for name, leaf in self.leaves.items()},
            {new[name]: step.renamed(new) for name, step in self.steps.items()},
            tuple(new[name] for name in self.outputs),
        )

    def tidied(self) -> "Graph":
        """Pruned, with its inputs named x0, x1, its constants c0, c1 and its steps v0, v1."""
        graph = self.pruned()
        constants = [name for name in graph.leaves if name not in graph.inputs]
        groups = {"x": graph.inputs, "c": constants, "v": [*graph.steps]}
        leaves = {name: graph.leaves[name] for name in (*graph.inputs, *constants)}
        new = {x: f"{letter}{n}" for letter, names in groups.items() for n, x in enumerate(names)}
        return replace(graph, leaves=leaves).renamed(new)

    @cached_property
    def features(self) -> frozenset[str]:
        """What an optimiser or a kernel may react to. Most of a part's are also the whole's."""
        found = {"a dynamic batch"} if self.is_dynamic else set()
        read = [*self.outputs, *(x for name in self.steps for x in self.operands(name))]
        for name, step in self.steps.items():
            found.add(step.op)
            found |= {f"{step.op} with {x}" for x in step.arguments if "'" in x or "torch." in x}
            found |= {f"{step.op} with {x.partition('=')[0]}" for x in step.arguments if "=" in x}
            if read.count(name) > 1:
                found.add(f"{step.op} with a second user")
            for place, operand in enumerate(self.operands(name)):
                found |= {f"{step.op} of {each} at {place}" for each in self._kinds(operand)}
        return frozenset(found)

    def _kinds(self, name: str) -> list[str]:
        if name in self.steps:
            return [self.steps[name].op]
        leaf = self.leaves[name]
        kinds = [f"a constant of rank {len(leaf.shape)}"] if leaf.is_constant else []
        kinds += [leaf.dtype] if leaf.dtype != "float32" else []
        return [*kinds, "another layout"] if leaf.layout else kinds
