"""What crosses the pipe about a model."""

from typing import Any

from msgspec import Struct

from oracle.core.case import Case
from oracle.core.verdict import Reference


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
    computes_sizes: bool = False
    # Equal for nodes that differ only in the values of their inputs.
    key: str = ""
    # Whether its weights are large.
    has_large_weights: bool = False


class Piece(Struct, tag=True):
    """A model or a part of one, with its inputs and its right outputs."""

    case: Case
    reference: Reference
    # A `.pt2` or `.onnx` file; or the text of `op`, a function of torch tensors.
    file: str = ""
    text: str = ""
    # An `.npz` file that holds the case's constants, if they are large.
    weights: str = ""


def argument(value: str) -> str:
    """A value's name as an input of a torch piece. An exporter may give the plain one to a node."""
    return f"{value}_in"
