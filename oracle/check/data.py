"""What crosses the pipe about a model."""

from typing import Any

import numpy as np
from msgspec import Struct

from oracle.case import Case
from oracle.judge.verdict import Truth


class Node(Struct):
    """One op of a model's graph."""

    name: str
    op: str
    # Names of values.
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = {}
    module: str = ""
    line: str = ""
    # Arithmetic on sizes. It has no data of its own, so it goes along with the nodes that use it.
    glue: bool = False
    # Equal for nodes that differ only in the values of their inputs.
    key: str = ""
    # Whether its weights are large.
    heavy: bool = False


class Open(Struct, tag=True):
    """Load a model, and find its inputs and its right outputs."""

    # A file, or "module:function".
    model: str
    # For files that are made on the way.
    folder: str
    # Where "module:function" is looked up.
    project: str
    inputs: dict[str, np.ndarray] | None = None
    # (input, axis). An empty name stands for every input.
    dynamic: list[tuple[str, int]] = []


class Piece(Struct, tag=True):
    """A model or a part of one, with its inputs and its right outputs."""

    case: Case
    truth: Truth
    # A `.pt2` or `.onnx` file; or the text of `op`, a function of torch tensors.
    file: str = ""
    text: str = ""
    # An `.npz` file that holds the case's constants, if they are large.
    weights: str = ""


class Survey(Struct, tag=True):
    """Record what every node of the model sees."""

    whole: Piece


class Nodes(Struct, tag=True):
    nodes: list[Node]


class Cut(Struct, tag=True):
    """Make a piece of the nodes at these places."""

    whole: Piece
    places: list[int]
    folder: str
    static: bool = False
    # False where only a conversion is tried, so that no output is compared.
    judged: bool = True


class Refusal(Struct, tag=True):
    """The model or its inputs cannot be used."""

    message: str


def argument(value: str) -> str:
    """A value's name as an input of a torch piece. An exporter may give the plain one to a node."""
    return f"{value}_in"
