"""Export a torch module, and save the program with what the oracle needs to read it back."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from oracle.core.model import Arrays, Dynamic
from oracle.errors import UsageError
from oracle.frameworks.torch_libraries import LIBRARIES
from oracle.frameworks.torch_values import in_plain_containers
from oracle.generate import model_inputs
from oracle.stages import to_onnx, torch_model
from oracle.stages.torch_private import aliasing, definition_of_op, whole_stack_traces

# The entry of a `.pt2` that holds the names of the inputs, which the export may have changed.
NAMES = "oracle-input-names"
# The entry that holds the path of the user's module within the wrapper.
SCOPE = "oracle-scope"
# The suffix of each file that a module can become -> the stage of a route that makes it.
STAGES = {".pt2": torch_model.EXPORT, ".pt": torch_model.TRACE, ".onnx": to_onnx.LEGACY}


def export(
    module: Any,
    bind: Callable[..., Any],
    given: Arrays,
    dynamic: Sequence[Dynamic],
    strict: bool = False,
) -> Any:
    """`bind` gives the arguments and the keywords for the inputs, as `Signature.bind` does."""
    import torch

    ranks = {name: each.ndim for name, each in given.items()}
    axes = model_inputs.dynamic_axes(dynamic, ranks)
    required = model_inputs.dynamic_axes([each for each in dynamic if each.is_required], ranks)
    tensors, shapes = {}, torch.export.ShapesCollection()
    for name, each in given.items():
        tensor = torch.tensor(each)
        # NumPy gives an empty array strides of 0, which a tensor that torch made never has.
        tensors[name] = tensor if each.size else tensor.new_empty(each.shape)
        shapes[tensors[name]] = {
            axis: torch.export.Dim.DYNAMIC if axis in required[name] else torch.export.Dim.AUTO
            for axis in axes[name]
        }
    args, keywords = bind([*tensors.values()])
    with torch.no_grad(), whole_stack_traces():
        program = torch.export.export(
            module, args, keywords, dynamic_shapes=shapes if dynamic else None, strict=strict
        )
    _require_written_buffers(program, module)
    return program


@contextmanager
def copying_assigned_buffers(module: Any) -> Iterator[None]:
    """For `old, self.last = self.last, x`, which an export makes a write in place at its end.

    torch refuses that if `x` is an input or a buffer, and overwrites `old` if it is an output.
    """
    from torch.nn.modules.module import register_module_buffer_registration_hook

    assigned, parts = [], {*module.modules()}

    def copy_buffer(owner: Any, name: str, buffer: Any) -> Any:
        # The export also gives buffers to modules of its own.
        if owner not in parts or buffer is None:
            return None
        assigned.append(name)
        return buffer.clone()

    def copy_outputs(owner: Any, args: Any, result: Any) -> Any:
        return in_plain_containers(result, copies=True) if assigned else None

    with (
        register_module_buffer_registration_hook(copy_buffer),
        module.register_forward_hook(copy_outputs),
    ):
        yield


def _require_written_buffers(program: Any, module: Any) -> None:
    """A buffer that is reached through another object, as through a cache, becomes a constant."""
    buffers = {each.data_ptr(): name for name, each in module.named_buffers() if each.numel()}
    constants = program.graph_signature.inputs_to_lifted_tensor_constants
    for node in program.graph.find_nodes(op="placeholder"):
        is_written = any(aliasing(each.target)[1] and each.args[0] is node for each in node.users)
        constant = program.constants.get(constants.get(node.name))
        if is_written and constant is not None and (name := buffers.get(constant.data_ptr())):
            raise RuntimeError(f"the export takes the buffer {name} for a constant")


def save(program: Any, file: str, inputs: Sequence[str], scope: str = "") -> None:
    import torch

    # torch cannot decompose a program that it has loaded with a range for a formula of sizes.
    for size in [each for each in program.range_constraints if not each.is_Symbol]:
        del program.range_constraints[size]
    extra = {NAMES: "\n".join(inputs), SCOPE: scope}
    graphs = [x.graph for x in program.graph_module.modules() if hasattr(x, "graph")]
    # A functional program has an op that writes to its input as an argument of another.
    ops = {
        x
        for graph in graphs
        for node in graph.nodes
        for x in (node.target, *node.args[:1])
        if hasattr(x, "overloadpacket")
    }
    if libraries := sorted({*map(library_of, ops)} - {"", "torchvision"}):
        extra[LIBRARIES] = "\n".join(libraries)
    torch.export.save(program, file, extra_files=extra)


def library_of(op: Any) -> str:
    """What `import_library` takes to define an op. Empty for one of torch's own."""
    if op.namespace in ("aten", "prims", "torchvision"):
        return op.namespace if op.namespace == "torchvision" else ""
    file, is_top_level = definition_of_op(op)
    modules = {
        getattr(each, "__dict__", {}).get("__file__"): each for each in [*sys.modules.values()]
    }
    module = modules.get(file) if file else sys.modules.get(op.namespace)
    if module is None or not is_top_level or module.__name__ == "__main__":
        raise UsageError(
            f"the op {op} is not defined by importing a module, so no worker can load it: "
            "define it at the top level of a file other than the running script"
        )
    if module.__name__.partition(".")[0] in ("torch", "torchao"):
        return ""
    if module.__spec__ is None:
        return str(module.__file__)
    root = str(module.__file__).removesuffix(f"{os.sep}__init__.py")
    for _ in module.__name__.split("."):
        root = os.path.dirname(root)
    return module.__name__ if root.endswith("-packages") else f"{root}:{module.__name__}"
