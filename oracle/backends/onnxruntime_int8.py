"""ONNX Runtime in int8: its own quantiser, and a session whose every tensor can be read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.quantised import onnx_graph
from oracle.quantised.evidence import Examiner
from oracle.route import Job, Stage
from oracle.stages.quantiser import is_static, per_channel, scheme

# The letters say whether activations, and then weights, are signed or unsigned.
SCHEMES = ("static_s8s8", "static_u8s8", "static_u8u8", "dynamic_s8", "dynamic_u8")


def _quantise(onnx_file: str, job: Job) -> str:
    import types

    import onnx
    from onnxruntime import InferenceSession, quantization

    # A model that is refused in float is refused here, in the same words.
    InferenceSession(onnx_file, providers=["CPUExecutionProvider"])
    model, file = onnx.load(onnx_file), f"{job.folder}/quantised.onnx"
    quantization.quant_pre_process(onnx_file, file, skip_symbolic_shape=True)
    signed, unsigned = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
    options = {
        "per_channel": per_channel(job),
        "weight_type": signed if scheme(job).endswith("s8") else unsigned,
    }
    if not is_static(job):
        quantization.quantize_dynamic(file, file, **options)
    else:
        named = dict(zip(job.names, job.example, strict=True))
        batches = iter([{each.name: named[each.name] for each in model.graph.input}])
        quantization.quantize_static(
            file,
            file,
            types.SimpleNamespace(get_next=lambda: next(batches, None)),
            activation_type=signed if scheme(job) == "static_s8s8" else unsigned,
            # Or else a pool or a reshape is quantised only after another op, as it is in a model.
            extra_options={"ForceQuantizeNoInputCheck": True},
            **options,
        )
    return file


def _load(onnx_file: str, job: Job) -> Any:
    import onnx
    import onnxruntime

    def start(model: str | bytes, optimise: bool, saved: str = "") -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.optimized_model_filepath = saved
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # That one gives float tensors a blocked layout, which differs by CPU and cannot be read.
        return onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], disabled_optimizers=["NchwcTransformer"]
        )

    session = start(onnx_file, job.optimize, f"{job.folder}/optimised.onnx")
    job.output_names = [output.name for output in session.get_outputs()]
    # More outputs would prevent fusions, so they are added to the graph that is already fused.
    optimised, opened = (onnx.load(f"{job.folder}/optimised.onnx") for _ in range(2))
    inner = [name for node in opened.graph.node for name in node.output if name]
    given = {each.name for each in opened.graph.output}
    opened.graph.output.extend(onnx.ValueInfoProto(name=n) for n in inner if n not in given)
    reader = start(opened.SerializeToString(), False)
    # NumPy lacks these types, so ONNX Runtime refuses to return them, or returns their bytes.
    lacking = ("bfloat16", "float8", "float4", "int4", "int2")
    hidden = {x.name for x in reader.get_outputs() if any(each in x.type for each in lacking)}
    inner = [name for name in inner if name not in hidden]

    def tensors(arrays: Sequence[np.ndarray]) -> tuple[Any, Any, Any]:
        named = dict(zip(job.names, arrays, strict=True))
        fed = {each.name: named[each.name] for each in session.get_inputs()}
        read = reader.run(inner, fed) if inner else []
        return fed, dict(zip(inner, read, strict=True)), session.run(None, fed)

    if job.is_repro:

        def run(arrays: Sequence[np.ndarray]) -> Any:
            _, read, results = tensors(arrays)
            return [*results, *read.values()]
    else:
        constants = onnx_graph.constants_of(optimised)
        run = Examiner(lambda arrays: onnx_graph.read(optimised, constants, *tensors(arrays)))
    return run


QUANTISE = Stage(
    "quantise", _quantise, component="onnxruntime", part="converter", takes="onnx", gives="onnx"
)
LOAD = Stage(
    "load", _load, component="onnxruntime", part="kernel", optimiser="onnxruntime", takes="onnx"
)
