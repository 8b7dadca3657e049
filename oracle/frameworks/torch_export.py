"""Export a torch module, and save the program with what the oracle needs to read it back."""

from collections.abc import Callable, Sequence
from typing import Any

from oracle.core.model import Arrays, Dynamic
from oracle.frameworks.torch_values import in_plain_containers
from oracle.generate import model_inputs
from oracle.stages import to_onnx, torch_model
from oracle.stages.torch_private import whole_stack_traces

# The entry of a `.pt2` that holds the names of the inputs, which the export may have changed.
NAMES = "oracle-input-names"
# The entry that holds the path of the user's module within the wrapper.
SCOPE = "oracle-scope"
# The suffix of each file that a module can become -> the stage of a route that makes it.
STAGES = {".pt2": torch_model.EXPORT, ".pt": torch_model.TRACE, ".onnx": to_onnx.LEGACY}


def export(module: Any, bind: Callable[..., Any], given: Arrays, dynamic: Sequence[Dynamic]) -> Any:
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
    # Outputs of a library's own classes could not be loaded without that library.
    plain = module.register_forward_hook(lambda module, args, result: in_plain_containers(result))
    with plain, torch.no_grad(), whole_stack_traces():
        return torch.export.export(
            module, args, keywords, dynamic_shapes=shapes if dynamic else None
        )


def save(program: Any, file: str, inputs: Sequence[str], scope: str = "") -> None:
    import torch

    # torch cannot decompose a program that it has loaded with a range for a sum of sizes.
    for size in [each for each in program.range_constraints if len(each.free_symbols) > 1]:
        del program.range_constraints[size]
    torch.export.save(program, file, extra_files={NAMES: "\n".join(inputs), SCOPE: scope})
