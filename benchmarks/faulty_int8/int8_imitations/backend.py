"""Each int8 variant as a route: ONNX Runtime's quantiser and optimiser, and then the imitation."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest import mock

import onnx
import onnxruntime

from oracle.backends import onnxruntime as real
from oracle.backends import onnxruntime_lossy
from oracle.route import Backend, Lowering, NoOutput, Route, Stage
from oracle.stages import to_onnx, torch_model

from .runtime import Plain
from .variants import CORRECT, FAULTY

SCHEMES = tuple(each for each in onnxruntime_lossy.CELLS["int8"] if each.startswith("static"))
ORT_IS_WRONG = "ONNX Runtime's quantiser has clipped a bias"
# All variants get the same cases, and so can share their graphs.
QUANTISE = replace(onnxruntime_lossy.LOWER, shared=True)


def _load(variant, onnx_file, job):
    runtime, start = variant if isinstance(variant, type) else Plain, onnxruntime.InferenceSession
    if runtime is not variant:
        variant(model := onnx.load(onnx_file))
        onnx.save(model, onnx_file := f"{job.folder}/variant.onnx")

    def session(model, options, *others, **more):
        started, saved = start(model, options, *others, **more), options.optimized_model_filepath
        run = runtime(onnx.load(saved) if saved else onnx.load_from_string(model)).run
        return SimpleNamespace(
            run=run, get_inputs=started.get_inputs, get_outputs=started.get_outputs
        )

    with mock.patch.object(onnxruntime, "InferenceSession", session):
        examiner = onnxruntime_lossy.READ.run(onnx_file, job)

    def run(arrays):
        recording = examiner.record(arrays)
        return [
            NoOutput("unverified", ORT_IS_WRONG) if _has_clipped_bias(recording, name) else output
            for name, output in zip(recording.outputs, examiner(arrays), strict=True)
        ]

    return run


def _has_clipped_bias(recording, output):
    """A real bug of the quantiser, which would make any imitation look caught."""
    used = [recording.values[x.name] for n in recording.leading_to([output]) for x in n.inputs]
    return any(x.dtype == "int32" and abs(x.astype(float)).max() >= 2**31 - 1 for x in used)


def _route(variant):
    exporting, load = (
        (torch_model.MODULE, to_onnx.LEGACY),
        Stage("load", partial(_load, variant), "", takes="onnx"),
    )
    lowering = Lowering({}, (*exporting, QUANTISE, load), reading=load, cells={"int8": SCHEMES})
    return Route(f"int8.{variant.__name__}", "torch", (*exporting, real.LOAD), lowering=lowering)


ROUTES = {variant: _route(variant) for variant in (*CORRECT, *FAULTY)}
BACKEND = Backend(
    "int8_imitations",
    tuple(ROUTES.values()),
    module="numpy",
    requirement="numpy",
    label=lambda: "NumPy imitations in int8",
)
