"""A live torch module as files: exported, traced, and through the legacy ONNX exporter."""

import inspect
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from oracle.core.model import Arrays, Captured, Dynamic, InputPlan
from oracle.core.verdict import Verdict
from oracle.errors import UsageError
from oracle.frameworks.source_model import TRAINING, observe
from oracle.frameworks.torch_values import (
    in_plain_containers,
    outputs_of,
    state_restored,
    tensors_in,
)
from oracle.generate import model_inputs
from oracle.generate.model_inputs import Declared
from oracle.judge.exceptions import verdict_of
from oracle.route import Job
from oracle.stages import to_onnx, torch_model
from oracle.stages.torch_private import whole_stack_traces

# The entry of a `.pt2` that holds the names of the inputs, which the export may have changed.
NAMES = "oracle-input-names"
# The entry that holds the path of the user's module within the wrapper.
SCOPE = "oracle-scope"
# The suffix of each file that a module can become -> the stage of a route that makes it.
STAGES = {".pt2": torch_model.EXPORT, ".pt": torch_model.TRACE, ".onnx": to_onnx.LEGACY}


def parameter_names(module: Any) -> list[str]:
    if schema := getattr(module.forward, "schema", None):
        return [each.name for each in schema.arguments[1:]]
    parameters = inspect.signature(module.forward).parameters.values()
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def capture(
    module: Any, positional: int, input_plan: InputPlan, suffixes: Collection[str], folder: str
) -> Captured:
    """The first `positional` inputs are passed by position, and the others by their names."""
    import torch

    if any(each.training and _is_random_or_adapts(each) for each in module.modules()):
        raise UsageError(TRAINING)
    given = input_plan.inputs[0]

    def call(*args: Any) -> Any:
        return module(*args[:positional], **dict(list(zip(given, args, strict=True))[positional:]))

    class Flat(torch.nn.Module):
        """It takes and gives only tuples of tensors, which every backend can call."""

        def __init__(self) -> None:
            super().__init__()
            self.model = module

        def forward(self, *args: Any) -> Any:
            return tuple(tensors_in(call(*args)).values())

    flat = Flat()
    # Not `eval()`, which would also change the user's module. The legacy exporter does call it.
    flat.training = False
    declared = model_inputs.declared_by(given, input_plan.dynamic)
    files: dict[str, str] = {}
    failures: dict[str, Verdict] = {}
    try:
        with torch.no_grad(), state_restored(module), whole_stack_traces():
            exported, count = (module, positional) if input_plan.ships else (flat, len(given))
            program = _export(exported, count, given, input_plan.dynamic)
        extra = {NAMES: "\n".join(given), SCOPE: "" if input_plan.ships else "model"}
        torch.export.save(program, f"{folder}/model.pt2", extra_files=extra)
        files[".pt2"], declared = f"{folder}/model.pt2", declared_by_program(program, [*given])
    except Exception as error:
        failures[".pt2"] = verdict_of(error, STAGES[".pt2"].name, 0)
    observed = observe(lambda inputs: outputs_of(module, call, inputs), declared, input_plan)
    job = Job([observed.case], call, {})
    # The trace also serves the legacy exporter's search, since that exporter starts from one.
    for suffix in (".pt", ".onnx") if ".onnx" in suffixes else {".pt"} & {*suffixes}:
        file, stage = Path(folder, f"model{suffix}"), STAGES[suffix]
        try:
            # Not under `no_grad`, where some layers call fused ops that no converter has.
            with state_restored(module):
                product = stage.run(flat, job)
            file.write_bytes(product) if suffix == ".onnx" else product.save(file)
            files[suffix] = str(file)
        except Exception as error:
            failures[suffix] = verdict_of(error, stage.name, 0)
    if ".pt2" in failures and ".pt" not in files:
        raise UsageError(
            f"torch.export fails on the model: {failures['.pt2'].message}"
            + " The routes torch.coreml and torch.onnx-legacy.ort trace it instead."
            * (not suffixes)
        )
    return Captured(observed, files, failures)


def declared_by_program(program: Any, names: Sequence[str]) -> dict[str, Declared]:
    """An exported program's inputs. Without `names`, they keep those that the graph has."""
    examples = {each.name: each.meta.get("val") for each in program.graph.nodes}
    own = [
        each.arg.name
        for each in program.graph_signature.input_specs
        if not each.target and not hasattr(each.arg, "value")
    ]
    return {
        name: Declared(
            str(examples[key].dtype).removeprefix("torch."),
            [size if isinstance(size, int) else str(size) for size in examples[key].shape],
        )
        for key, name in zip(own, names or own, strict=True)
    }


def _export(module: Any, positional: int, given: Arrays, dynamic: Sequence[Dynamic]) -> Any:
    import torch

    axes = model_inputs.dynamic_axes(dynamic, {name: each.ndim for name, each in given.items()})
    tensors, shapes = {}, torch.export.ShapesCollection()
    for name, each in given.items():
        # Exporters specialise a dimension that is traced at size 1.
        sizes = {axis: max(each.shape[axis], 2) for axis in axes[name]}
        tensors[name] = torch.tensor(model_inputs.resized(each, sizes))
        shapes[tensors[name]] = dict.fromkeys(axes[name], torch.export.Dim.DYNAMIC)
    args, keywords = tuple(tensors.values())[:positional], dict([*tensors.items()][positional:])
    # Outputs of a library's own classes could not be loaded without that library.
    with module.register_forward_hook(lambda module, args, result: in_plain_containers(result)):
        return torch.export.export(
            module, args, keywords, dynamic_shapes=shapes if dynamic else None
        )


def _is_random_or_adapts(module: Any) -> bool:
    return "Dropout" in type(module).__name__ or getattr(module, "track_running_stats", False)
