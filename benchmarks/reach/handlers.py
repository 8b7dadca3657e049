"""Note which of each converter's op handlers run.

No converter offers this, so each function here reaches into one converter's registry.
"""

import functools
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Reach:
    registered: set[Any] = field(default_factory=set)
    entered: set[Any] = field(default_factory=set)

    def noting(self, name: Any, function: Callable[..., Any]) -> Callable[..., Any]:
        self.registered.add(name)

        @functools.wraps(function)
        def noted(*args: Any, **kwargs: Any) -> Any:
            self.entered.add(name)
            return function(*args, **kwargs)

        return noted


def _functions(registry: MutableMapping[str, Any]) -> Reach:
    """A function that is registered under several names counts once."""
    reach = Reach()
    registry |= {name: reach.noting(each.__name__, each) for name, each in registry.items()}
    return reach


def coremltools_torch() -> Reach:
    from coremltools.converters.mil.frontend.torch.torch_op_registry import _TORCH_OPS_REGISTRY

    return _functions(_TORCH_OPS_REGISTRY.name_to_func_mapping)


def coremltools_tensorflow() -> Reach:
    from coremltools.converters.mil.frontend.tensorflow.tf_op_registry import _TF_OPS_REGISTRY

    return _functions(_TF_OPS_REGISTRY)


def tf2onnx() -> Reach:
    # Importing it registers the handlers.
    import tf2onnx.convert  # noqa: F401
    from tf2onnx.handler import tf_op

    reach = Reach()
    for opset in tf_op.get_opsets()[""]:
        opset |= {op: (reach.noting(op, each), more) for op, (each, more) in opset.items()}
    return reach


def onnxscript() -> Reach:
    from torch.onnx._internal.exporter import _dispatching

    reach, dispatch = Reach(), _dispatching.dispatch

    def noted(node: Any, registry: Any) -> Any:
        reach.registered = reach.registered or set(map(str, registry.functions))
        # The registry knows an ATen op by its qualified name.
        name = node.target.name() if hasattr(node.target, "overloadpacket") else str(node.target)
        reach.entered |= {name} & reach.registered
        return dispatch(node, registry)

    _dispatching.dispatch = noted
    return reach


def legacy_onnx() -> Reach:
    from torch.onnx._internal.torchscript_exporter.registration import registry

    reach = Reach({name for name in registry.all_functions() if name.startswith("aten::")})
    look_up = registry.get_function_group

    def noted(name: str) -> Any:
        reach.entered |= {name} & reach.registered
        return look_up(name)

    registry.get_function_group = noted
    return reach


def tvm_torch() -> Reach:
    from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

    reach, create = Reach(), ExportedProgramImporter.create_convert_map
    ExportedProgramImporter.create_convert_map = lambda self: {
        op: reach.noting(op, each) for op, each in create(self).items()
    }
    return reach


def tvm_onnx() -> Reach:
    from tvm.relax.frontend.onnx import onnx_frontend

    reach = Reach()
    for converter in set(onnx_frontend._get_convert_map().values()):
        converter.get_converter = reach.noting(converter.__name__, _own_lookup(converter))
    return reach


def _own_lookup(converter: Any) -> Callable[..., Any]:
    """A subclass would inherit the wrapper of its base, and be counted as that."""
    from tvm.relax.frontend.onnx.onnx_frontend import OnnxOpConverter

    return functools.partial(OnnxOpConverter.get_converter.__func__, converter)


WATCHERS = {
    "onnxscript": onnxscript,
    "the legacy ONNX exporter": legacy_onnx,
    "tf2onnx": tf2onnx,
    "coremltools, from torch": coremltools_torch,
    "coremltools, from TensorFlow": coremltools_tensorflow,
    "TVM, from torch": tvm_torch,
    "TVM, from ONNX": tvm_onnx,
}
