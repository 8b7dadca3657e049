"""The only use of torch's private API.

It remembers two tables that torch rebuilds on every export. Neither depends on the model, and
rebuilding them is three quarters of the cost of a small export. A release that has moved them is
only slower. It also reads what has no public name: pytrees, and an op's schema.
"""

import functools
from contextlib import suppress
from typing import Any

# torch imports this on the first export, which would cost each new fork two seconds.
EXPORTER = "torch._dynamo"


@functools.cache
def remember_composite_ops() -> None:
    with suppress(ImportError, AttributeError):
        from torch._export import utils

        utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)


@functools.cache
def remember_onnx_registry() -> None:
    with suppress(ImportError, AttributeError):
        from torch.onnx._internal.exporter._registration import ONNXRegistry

        ONNXRegistry.from_torchlib = staticmethod(functools.cache(ONNXRegistry.from_torchlib))


def flatten(tree: Any) -> list[Any]:
    from torch.utils import _pytree

    return _pytree.tree_leaves(tree)


def argument_names(op: Any) -> list[str]:
    """Empty for a Python function, such as arithmetic on sizes."""
    return [each.name for each in op._schema.arguments] if hasattr(op, "_schema") else []
