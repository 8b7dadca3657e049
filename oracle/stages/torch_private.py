"""The only use of torch's private API: remember two tables that it rebuilds on every export.

Neither depends on the model. Rebuilding them is three quarters of the cost of a small export.
A release that has moved them is only slower.
"""

import functools
from contextlib import suppress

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
