"""OpenVINO on the CPU, from torch, ONNX and TensorFlow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.backends.onnx_routes import onnx_route
from oracle.core.calling import Ports
from oracle.route import Backend, Job, Route, Runner, Stage
from oracle.stages import tf_model, torch_model
from oracle.stages.tf_model import with_named_outputs

# The CPU plugin has no 64-bit kernels: it converts such inputs, and converts the outputs back.
NARROWS = {"int64": "int32", "float64": "float32"}
# Without the hint, a CPU that has bfloat16 computes in that. Pinned workers would share one core.
CONFIG = {
    "INFERENCE_PRECISION_HINT": "f32",
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
}
# The CPU plugin reads no such hint from a file, and it drops the marks on the nodes that it fuses.
NEEDS_HINT = (
    'compile the file with {"INFERENCE_PRECISION_HINT": "f32"}, which no file can hold: '
    "by default, OpenVINO computes in 16 bits on a CPU that can"
)
KEEPS_STATE = "the file keeps its variables between calls: to start afresh, call reset_state()"
# Every error starts with lines like these, and only then says what is wrong.
BOILERPLATE = "|".join(
    [
        r"^Exception (from|happened during) .*",
        r"^Check '.*' failed at \S+:$",
        r"^(FrontEnd API failed|Model wasn't fully converted|Summary:).*",
        r"^-- torch::None with a message:\n.*",
        r"^-- Conversion is failed for: .*",
        r" with a message:$",
        r"^-- ",
    ]
)
# The model; for each of its inputs, the place of the feed; and its outputs, by place or by name.
Converted = tuple[Any, list[int], Sequence[int | str]]


def _sizes(job: Job) -> list[list[int]]:
    return [[-1 if size is None else size for size in feed.shape] for feed in job.feeds]


def _from_torch(program: Any, job: Job) -> Converted:
    import openvino as ov

    # Without `input`, every size of the converted model is dynamic.
    model = ov.convert_model(program, input=[*map(ov.PartialShape, _sizes(job))])
    return model, list(range(len(job.names))), range(len(model.outputs))


def _from_onnx(onnx_file: str, job: Job) -> Converted:
    import openvino as ov

    model = ov.convert_model(onnx_file)
    named = [each.names.intersection(job.names).pop() for each in model.inputs]
    return model, [job.names.index(name) for name in named], range(len(model.outputs))


def _from_tf(function: Any, job: Job) -> Converted:
    import openvino as ov

    flat = with_named_outputs(function)
    model = ov.convert_model(flat)
    fed = [each.names.intersection(job.names).pop() for each in model.inputs]
    names = sorted(flat.get_concrete_function().structured_outputs)
    # An input that is returned as it is keeps its own name, and its place among such outputs.
    unnamed = (i for i, each in enumerate(model.outputs) if each.names.isdisjoint(names))
    kept = {name for each in model.outputs for name in each.names}
    outputs = [name if name in kept else next(unnamed, name) for name in names]
    return model, [job.names.index(name) for name in fed], outputs


def _with_variables(
    model: Any, order: list[int], outputs: Sequence[Any], state: dict[int, int]
) -> Converted:
    """The model keeps each of these feeds, and takes its next value from that output."""
    import openvino as ov
    from openvino import opset13
    from openvino.op.util import Variable, VariableInfo

    parameters, results, sinks = model.get_parameters(), model.get_results(), []
    places = [model.get_result_index(model.output(each)) for each in outputs]
    for feed, output in state.items():
        if feed in order:
            given = parameters[order.index(feed)]
            kind = given.get_element_type()
            zeros = opset13.constant(np.zeros(given.shape, kind.to_dtype()))
            info = VariableInfo()
            info.data_shape, info.data_type = given.partial_shape, kind
            info.variable_id = f"state_{feed}"
            variable = Variable(info)
            value = opset13.read_value(zeros, variable)
            given.output(0).replace(value.output(0))
            # Only a node can be assigned, and not one of a node's outputs.
            new = opset13.convert(results[places[output]].input_value(0), kind)
            sinks.append(opset13.assign(new, variable))
    held = {output for feed, output in state.items() if feed in order}
    kept = [output for output in range(len(outputs)) if output not in held]
    own = [each for each, feed in zip(parameters, order, strict=True) if feed not in state]
    model = ov.Model([results[places[output]] for output in kept], sinks, own, model.friendly_name)
    ports: Any = [kept.index(x) if x in kept else None for x in range(len(outputs))]
    return model, [feed for feed in order if feed not in state], ports


def _reading_variables(
    compiled: Any, order: list[int], outputs: Sequence[Any], state: dict[int, int]
) -> Any:
    """A run that gives each variable's value in the place of its output."""
    names = {output: f"state_{feed}" for feed, output in state.items()}

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = compiled([arrays[place] for place in order])
        held = {each.name: each.state.data for each in compiled.query_state()}
        return [held[names[i]] if x is None else results[x] for i, x in enumerate(outputs)]

    return run


def _compile(converted: Converted, job: Job) -> Any:
    import openvino as ov

    model, order, outputs = converted
    if job.output:
        for port, place in zip(model.inputs, order, strict=True):
            port.get_tensor().add_names({job.names[place]})
        for each, name in zip(outputs, job.result_names, strict=False):
            model.output(each).get_tensor().add_names({name})
    if job.own_state:
        model, order, outputs = _with_variables(model, order, outputs, job.own_state)
    if job.output:
        # By default the weights would be saved in float16.
        ov.save_model(model, f"{job.output}/model.xml", compress_to_fp16=False)
        model = ov.Core().read_model(f"{job.output}/model.xml")
    compiled = ov.Core().compile_model(model, "CPU", CONFIG)
    job.output_names = [f"result {each}" for each in outputs]

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = compiled([arrays[place] for place in order])
        return [results[each] for each in outputs]

    if job.own_state:
        run = _reading_variables(compiled, order, outputs, job.own_state)

    return Runner(
        run,
        ports=Ports.by_place(len(job.names), order, outputs),
        limits=[NEEDS_HINT, KEEPS_STATE] if model.get_variables() else [NEEDS_HINT],
        **{"reset": compiled.reset_state} if model.get_variables() else {},
    )


def _open_file(folder: str) -> Any:
    import openvino as ov

    # Without the hint, a CPU that has bfloat16 computes in that.
    config = {"INFERENCE_PRECISION_HINT": "f32"}
    return ov.Core().compile_model(f"{folder}/model.xml", "CPU", config)


FROM_TORCH = Stage("import", _from_torch, needs=("openvino",), part="converter")
FROM_ONNX = Stage("import", _from_onnx, needs=("openvino",), part="converter", takes="onnx")
FROM_TF = Stage("import", _from_tf, needs=("openvino",), part="converter")
COMPILE = Stage("compile", _compile, needs=("openvino",), part="kernel")
EXPORTED = (torch_model.MODULE, torch_model.EXPORT)
TRACED = (tf_model.FUNCTION, tf_model.TRACE)
BACKEND = Backend(
    "openvino",
    (
        Route(
            "torch.openvino",
            "torch",
            (*EXPORTED, FROM_TORCH, COMPILE),
            tier="quick",
            narrows=NARROWS,
        ),
        onnx_route("openvino", "torch", (FROM_ONNX, COMPILE), narrows=NARROWS),
        Route("tf.openvino", "tf", (*TRACED, FROM_TF, COMPILE), narrows=NARROWS),
    ),
    module="openvino",
    requirement="pytest-op-oracle[openvino]",
    label=lambda: "OpenVINO",
    settings=("float32", "simplify"),
    boilerplate=BOILERPLATE,
    open_file=_open_file,
    suffixes=(".xml", ".bin"),
)
