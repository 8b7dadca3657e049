"""Core ML with int8 weights. Its kernels stay in float, so only the quantiser is in question."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oracle.core.quantisation import Evidence
from oracle.core.verdict import Verdict
from oracle.quantised.evidence import QuantisedOutput, fair_bound
from oracle.quantised.graph import Undefined
from oracle.route import Job, NoOutput, Stage
from oracle.stages.quantiser import per_channel, scheme

SCHEMES = ("weights_s8", "weights_u8")


def _quantise(product: tuple[Any, list[str] | None], job: Job) -> Any:
    from coremltools.optimize import coreml as optimize

    converted, order = product
    config = optimize.OpLinearQuantizerConfig(
        mode="linear_symmetric" if scheme(job) == "weights_s8" else "linear",
        dtype="int8" if scheme(job) == "weights_s8" else "uint8",
        granularity="per_channel" if per_channel(job) else "per_tensor",
        # By default, small weights are left as they are.
        weight_threshold=0,
    )
    converted = optimize.linear_quantize_weights(converted, optimize.OptimizationConfig(config))
    product = converted, order
    return product


QUANTISE = Stage("quantise", _quantise, component="coremltools", part="converter")


def examined(load: Stage) -> Stage:
    """`load`, with the evidence on each output. A repro script has no need of that."""

    def run(product: tuple[Any, list[str] | None], job: Job) -> Callable[..., list[Any]]:
        from oracle.quantised import mil_graph

        predict, (converted, order) = load.run(product, job), product
        declared = [each.name for each in converted.get_spec().description.output]
        fed_as = job.names if order else list(converted._mil_program.functions["main"].inputs)

        def examine(arrays: Sequence[np.ndarray]) -> list[Any]:
            results = dict(zip(job.output_names, predict(arrays), strict=True))
            feeds = dict(zip(fed_as, arrays, strict=True))
            recording = mil_graph.read(
                converted._mil_program, feeds, [results[n] for n in declared]
            )
            return [
                each
                if isinstance(each, NoOutput)
                else QuantisedOutput(each, _evidence(recording, declared.index(name)))
                for name, each in results.items()
            ]

        return examine

    return replace(load, run=run)


def _evidence(recording: Any, place: int) -> Evidence:
    if not any(node.is_integer for node in recording.leading_to([recording.outputs[place]])):
        return Evidence(Verdict("unverified", "run", "it stayed in float (no weight is quantised)"))
    try:
        return Evidence(Verdict("pass"), fair_bound(recording, place))
    except Undefined as error:
        return Evidence(Verdict("unverified", "run", str(error)))
