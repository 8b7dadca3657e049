"""Core ML in a lossy precision. Its kernels cannot be read, so only its graph is in question."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oracle.quantised.evidence import Examiner
from oracle.quantised.graph import Recording
from oracle.route import Job, NoOutput, Stage
from oracle.stages.quantiser import BLOCK, in_blocks, kept_in_float32, per_channel, scheme

CELLS = {"int8": ("weights_s8", "weights_u8"), "int4": ("blocks_s4", "blocks_u4", "palette")}
SCHEMES = {"float16": (), **CELLS}


def _is_signed(job: Job) -> bool:
    return scheme(job)[-2] == "s"


def _dtype(job: Job) -> str:
    return job.precision if _is_signed(job) else f"u{job.precision}"


def _granularity(job: Job) -> str:
    return "per_block" if in_blocks(job) else "per_channel" if per_channel(job) else "per_tensor"


def _quantise(product: tuple[Any, list[str] | None], job: Job) -> Any:
    converted, order = product
    if job.is_quantised:
        from coremltools.optimize import coreml as optimize

        # By default, small weights are left as they are.
        options: dict[str, Any] = {} if job.is_of_a_model else {"weight_threshold": 0}
        if scheme(job) == "palette":
            compress = optimize.palettize_weights
            config = optimize.OpPalettizerConfig(mode="uniform", nbits=4, **options)
        else:
            compress = optimize.linear_quantize_weights
            config = optimize.OpLinearQuantizerConfig(
                mode="linear_symmetric" if _is_signed(job) else "linear",
                dtype=_dtype(job),
                granularity=_granularity(job),
                block_size=BLOCK,
                **options,
            )
        kept: dict[str, None] = {}
        if layers := kept_in_float32(job):
            # Layers that share a constant must have one setting, so the weights are named instead.
            for name, weight in optimize.get_weights_metadata(converted).items():
                if any(each.name in layers for each in weight.child_ops):
                    kept[name] = None
        converted = compress(converted, optimize.OptimizationConfig(config, op_name_configs=kept))
        if job.output:
            converted.save(f"{job.output}/model.mlpackage")
    product = converted, order
    return product


QUANTISE = Stage("quantise", _quantise, component="coremltools", part="converter")


def as_output(result: Any) -> Any:
    """The interpreter gives a problem in place of each output that depends on it."""
    from oracle import mil

    if isinstance(result, mil.Unverified):
        return NoOutput("unverified", str(result))
    return NoOutput("error", str(result)) if isinstance(result, mil.Invalid) else result


def reading(load: Stage, program_of: Callable[[Any, Job], Any]) -> Stage:
    """`load`, with its program as a recording. A repro script has the lines of `load` itself."""

    @functools.wraps(load.run)
    def run(product: tuple[Any, list[str] | None], job: Job) -> Examiner:
        from oracle.quantised import mil_graph

        ports, program = load.run(product, job).ports, program_of(product[0], job)

        def record(arrays: Sequence[np.ndarray]) -> Recording:
            feeds = {name: x for name, x in zip(ports.inputs, arrays, strict=True) if name}
            recording = mil_graph.read(program, feeds, ports.outputs)
            recording.results = [*map(as_output, recording.results)]
            return recording

        return Examiner(record, job.constants.values())

    return replace(load, run=run)
