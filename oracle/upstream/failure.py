"""One failing case, with the pieces of source text that the projects' tests are made of."""

import ast
import math
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oracle.core.case import Case
from oracle.core.verdict import Reference, Verdict
from oracle.findings.script import MOST_VALUES, literal
from oracle.stages.onnx_tests import tolerances


class Test(NamedTuple):
    text: str
    # An expression that runs it, among the file's own names.
    call: str
    # Why it cannot fail on this machine, if it cannot.
    needs: str = ""


@dataclass
class Failure:
    # The test function's.
    name: str
    route: str
    case: Case
    verdict: Verdict
    reference: Reference
    # The text of `def op(...)`, or of a function that makes it.
    op: str
    # The ONNX model in ONNX's textual syntax. Empty if it has none.
    onnx_text: Callable[[], str]

    @property
    def traced_run(self) -> int:
        """The calls of a static case have one size, so the one that fails can be the example."""
        return 0 if self.case.symbols else self.verdict.run

    def module(self) -> str:
        """A torch module named `Model`, after the helpers that it calls."""
        (first, *_), case = ast.parse(self.op).body, self.case
        assert isinstance(first, ast.FunctionDef)
        *helpers, op = first.body[:-1] if first.name == "make_op" else [first]
        assert isinstance(op, ast.FunctionDef)
        buffers = [f'self.register_buffer("{n}_", {tensor(x)})' for n, x in case.constants.items()]
        body = [*(f"{name} = self.{name}_" for name in case.constants), *map(ast.unparse, op.body)]
        methods = [block("def __init__(self):", "super().__init__()", *buffers)] if buffers else []
        methods.append(block(f"def forward(self, {', '.join(case.runs[0])}):", *body))
        model = block("class Model(torch.nn.Module):", "\n\n".join(methods))
        return "\n\n".join([*map(ast.unparse, helpers), model]) + "\n"

    def tensors(self, run: int) -> str:
        return "(" + "".join(f"\n    {tensor(x)}," for x in self.case.runs[run].values()) + "\n)"

    def feeds(self) -> str:
        arrays = self.case.runs[self.verdict.run].items()
        return "{" + "".join(f'\n    "{name}": {array(x)},' for name, x in arrays) + "\n}"

    def dynamic_shapes(self, dimension: str = "torch.export.Dim.DYNAMIC") -> str:
        axes = (self.case.symbols.get(name, ()) for name in self.case.runs[0])
        each = (", ".join(f"{axis}: {dimension}" for axis, _ in own) for own in axes)
        return "(" + "".join(f"{{{text}}}, " for text in each).rstrip() + ")"

    def tolerances(self) -> str:
        """Twice the oracle's, since a test holds one rounded result to another."""
        limits = tolerances(self.reference.runs[self.verdict.run])
        return ", ".join(f"{name}={_rounded_up(2 * x):g}" for name, x in limits.items())


def block(head: str, *statements: str) -> str:
    return "\n".join([head, *(textwrap.indent(each, "    ") for each in statements)])


def tensor(values: np.ndarray) -> str:
    if values.size > MOST_VALUES:
        return f"torch.from_numpy({literal(values)})"
    listed = f"tensor({_listed(values)}" if values.size else f"zeros({values.shape}"
    return f"torch.{listed}, dtype=torch.{values.dtype})"


def array(values: np.ndarray) -> str:
    is_listed = 0 < values.size <= MOST_VALUES
    return f'np.array({_listed(values)}, "{values.dtype}")' if is_listed else literal(values)


def _listed(values: np.ndarray) -> str:
    """With the shortest decimals that give the same numbers back."""
    text = str(values.astype(str).tolist()).replace("'", "")
    return re.sub(r"-?inf|nan", lambda match: f'float("{match[0]}")', text)


def _rounded_up(number: float) -> float:
    """To one digit."""
    unit = 10.0 ** math.floor(math.log10(number)) if number else 1
    return math.ceil(number / unit) * unit
