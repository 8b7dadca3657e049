"""ONNX Runtime in a lossy precision: its own tools, and a session that shows every tensor."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from oracle.quantised import onnx_graph
from oracle.quantised.evidence import Examiner
from oracle.route import Job, Stage
from oracle.stages.onnx_files import ONNX_FILE
from oracle.stages.quantiser import (
    BLOCK,
    in_blocks,
    is_static,
    kept_in_float32,
    per_channel,
    scheme,
)

# The letters say whether activations, and then weights, are signed or unsigned. The digit is the
# `accuracy_level` of `MatMulNBits`.
CELLS = {
    "int8": ("static_s8s8", "static_u8s8", "static_u8u8", "dynamic_s8", "dynamic_u8"),
    "int4": tuple(f"blocks_level{each}" for each in range(5)),
}
# Unsigned weights come first, since their sums saturate on no CPU.
HALVES: dict[str, tuple[str, ...]] = {"float16": (), "bfloat16": ()}
SCHEMES = {
    **HALVES,
    "int8": ("static_u8u8", "dynamic_u8", "static_s8s8", "static_u8s8", "dynamic_s8"),
    "int4": CELLS["int4"],
}
# Without one, a model that a session saves points to its source's external data, and misses it.
WEIGHTS_FILE = "session.optimized_model_external_initializers_file_name"


def nodes_named(nodes: Iterable[Any], names: Iterable[str]) -> list[Any]:
    """A quantiser and an optimiser add to a node's name, so each name means the longest start."""
    by_name, found = {each.name: each for each in nodes if each.name}, []
    for name in names:
        ends = [each.start() for each in re.finditer(r"[_/]|$", name)]
        found += [by_name[name[:end]] for end in ends if name[:end] in by_name][-1:]
    return found


def store_in_bfloat16(model: Any, readers_kept: Iterable[str]) -> None:
    """Each matrix becomes a cast of one in bfloat16. Few CPUs have kernels that compute in it."""
    import ml_dtypes
    import onnx

    kept = {name for each in model.graph.node if each.name in readers_kept for name in each.input}
    fed = {each.name for each in model.graph.input}
    for weight in model.graph.initializer:
        is_matrix = weight.data_type == weight.FLOAT and sum(size > 1 for size in weight.dims) > 1
        if is_matrix and weight.name not in kept | fed:
            stored = f"{weight.name}.bfloat16"
            cast = onnx.helper.make_node("Cast", [stored], [weight.name], stored, to=weight.FLOAT)
            model.graph.node.insert(0, cast)
            values = onnx.numpy_helper.to_array(weight).astype(ml_dtypes.bfloat16)
            weight.CopyFrom(onnx.numpy_helper.from_array(values, stored))


def join_kept_nodes(model: Any) -> None:
    """ONNX Runtime's converter casts to float16 and back between two nodes that stay in float32.

    Only its own CPU provider skips those casts. It also declares their weights as float16.
    """
    graph, is_added = model.graph, re.compile(r"_cast_to_fp(16|32)_node$|^graph_\w+_cast").search
    added = [each for each in graph.node if each.op_type == "Cast" and is_added(each.name)]
    narrowing = {x.output[0]: x for x in added if x.attribute[0].i == x.attribute[0].t.FLOAT16}
    for cast in added:
        if cast.input[0] in narrowing and cast.output[0] not in narrowing:
            cast.input[0] = narrowing[cast.input[0]].input[0]
    weights = {each.name for each in graph.initializer}
    for each in [each for each in graph.value_info if each.name in weights]:
        graph.value_info.remove(each)


def _is_bfloat16(job: Job) -> bool:
    return job.precision == "bfloat16"


def _accuracy_level(job: Job) -> int:
    return int(scheme(job)[-1])


def _lower(onnx_file: str, job: Job) -> str:
    import onnx
    import onnxruntime
    from onnxruntime import quantization

    file = f"{job.folder}/lowered.onnx"
    if job.is_quantised and job.is_of_a_model:
        # Constants are folded, so that each weight is one. Each product keeps its name and its op.
        folding = onnxruntime.SessionOptions()
        folding.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        folding.optimized_model_filepath = file
        folding.add_session_config_entry(WEIGHTS_FILE, "lowered.data")
        onnxruntime.InferenceSession(
            onnx_file, folding, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
        )
    elif job.is_quantised:
        # A model that is refused in float is refused here, in the same words.
        onnxruntime.InferenceSession(onnx_file, providers=["CPUExecutionProvider"])
        quantization.quant_pre_process(onnx_file, file, skip_symbolic_shape=True)
    model = onnx.load(file if job.is_quantised else onnx_file)
    excluded: list[str] = []
    if kept_in_float32(job):
        kept = nodes_named(model.graph.node, kept_in_float32(job))
        # A quantiser first makes a MatMul of a Gemm.
        excluded = [each.name + ending for each in kept for ending in ("", "_MatMul")]
        if job.half:
            # A value that float16 cannot hold must be read in float32 too.
            values = {name for each in kept for name in each.output}
            excluded += [each.name for each in model.graph.node if values.intersection(each.input)]
    if job.half:
        from onnxruntime.transformers import float16, onnx_model

        model = float16.convert_float_to_float16(
            model, keep_io_types=True, node_block_list=excluded
        )
        join_kept_nodes(model)
        # The casts that it adds come last.
        onnx_model.OnnxModel(model).topological_sort(is_deterministic=True)
        onnx.save(model, file)
    elif _is_bfloat16(job):
        store_in_bfloat16(model, excluded)
        onnx.save(model, file)
    elif in_blocks(job):
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantiser = MatMulNBitsQuantizer(
            model, 4, BLOCK, accuracy_level=_accuracy_level(job), nodes_to_exclude=excluded
        )
        quantiser.model.replace_gemm_with_matmul()
        quantiser.process()
        onnx.save(quantiser.model.model, file)
    else:
        signed, unsigned = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
        options = {
            "per_channel": per_channel(job),
            "weight_type": signed if scheme(job).endswith("s8") else unsigned,
            "nodes_to_exclude": excluded,
        }
        if is_static(job):
            import types

            used = {each.name for each in model.graph.input}
            batches = (
                {name: x for name, x in zip(job.names, arrays, strict=True) if name in used}
                for arrays in job.calibration
            )
            quantization.quantize_static(
                file,
                file,
                types.SimpleNamespace(get_next=lambda: next(batches, None)),
                activation_type=signed if scheme(job) == "static_s8s8" else unsigned,
                # Or else a pool or a reshape is quantised only after another op. In a model it is.
                extra_options={"ForceQuantizeNoInputCheck": not job.is_of_a_model},
                **options,
            )
        else:
            # Its recurrent and attention ops cannot be verified.
            layers = ["Conv", "MatMul", "Gather", "Transpose"]
            quantization.quantize_dynamic(file, file, layers, **options)
    return file


def _load(onnx_file: str, job: Job) -> Any:
    import onnx
    import onnxruntime

    def start(model: str | bytes, optimise: bool, saved: str = "") -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.optimized_model_filepath = saved
        options.add_session_config_entry(WEIGHTS_FILE, "optimised.data")
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # That one gives float tensors a blocked layout, which differs by CPU and cannot be read.
        return onnxruntime.InferenceSession(
            model, options, ["CPUExecutionProvider"], disabled_optimizers=["NchwcTransformer"]
        )

    session = start(onnx_file, job.optimize, f"{job.folder}/optimised.onnx")
    job.output_names = [output.name for output in session.get_outputs()]
    # More outputs would prevent fusions, so they are added to the graph that is already fused.
    # Even with no optimiser, the saved graph has lost the roundings between ops in float16.
    graph_file = f"{job.folder}/optimised.onnx" if job.optimize else onnx_file
    optimised, opened = (onnx.load(graph_file, format="protobuf") for _ in range(2))
    inner = [name for node in opened.graph.node for name in node.output if name]
    given = {each.name for each in opened.graph.output}
    opened.graph.output.extend(onnx.ValueInfoProto(name=n) for n in inner if n not in given)
    reader = start(opened.SerializeToString(), False)
    # NumPy lacks these types, so ONNX Runtime refuses to return them, or returns their bytes.
    lacking = ("bfloat16", "float8", "float4", "int4", "int2")
    hidden = {
        x.name: x.type for x in reader.get_outputs() if any(each in x.type for each in lacking)
    }
    widened = {f"{name} widened": name for name in inner if "bfloat16" in hidden.get(name, "")}
    if widened:
        for name, source in widened.items():
            opened.graph.node.append(onnx.helper.make_node("Cast", [source], [name], to=1))
            opened.graph.output.append(onnx.ValueInfoProto(name=name))
        reader = start(opened.SerializeToString(), False)
    inner = [*(name for name in inner if name not in hidden), *widened]

    def tensors(arrays: Sequence[np.ndarray]) -> tuple[Any, Any, Any]:
        named = dict(zip(job.names, arrays, strict=True))
        fed = {each.name: named[each.name] for each in session.get_inputs()}
        read = dict(zip(inner, reader.run(inner, fed) if inner else [], strict=True))
        read |= {source: read.pop(name).astype("bfloat16") for name, source in widened.items()}
        return fed, read, session.run(None, fed)

    if job.is_repro:

        def run(arrays: Sequence[np.ndarray]) -> Any:
            _, read, results = tensors(arrays)
            return [*results, *read.values()]
    else:
        constants = onnx_graph.constants_of(optimised, job.precision)
        # The nodes are all that is read of it from here on.
        optimised.graph.ClearField("initializer")
        run = Examiner(
            lambda arrays: onnx_graph.read(optimised, constants, *tensors(arrays)),
            job.constants.values(),
        )
    return run


NEEDS = ("onnx", "onnxruntime")
LOWER = Stage(
    "quantise",
    _lower,
    needs=NEEDS,
    component="onnxruntime",
    part="converter",
    takes="onnx",
    gives="onnx",
    kept=ONNX_FILE,
)
READ = Stage(
    "load",
    _load,
    needs=NEEDS,
    component="onnxruntime",
    part="kernel",
    optimiser="onnxruntime",
    takes="onnx",
)
