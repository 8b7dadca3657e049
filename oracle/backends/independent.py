"""Other runtimes for a route's intermediate products, to tell which stage went wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from oracle.backends import iree, litert, onnxruntime, tvm
from oracle.core.experiment import Experiment
from oracle.core.verdict import Verdict
from oracle.route import Fault, Job, Route, Runner, Stage
from oracle.stages import tf_model, to_onnx, torch_model, torch_to_tflite
from oracle.stages.simplify import SIMPLIFIERS


@dataclass(frozen=True)
class Runtime:
    name: str
    stages: tuple[Stage, ...]
    # The package whose kernels it runs. Two runs on one package's kernels are one opinion.
    package: str
    # Whether the product is defined by what this runtime does, so that its word alone counts.
    defines: bool = False


def _validate(onnx_file: str, job: Job) -> str:
    import onnx

    try:
        onnx.checker.check_model(onnx_file, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Fault(
            "error", f"the graph is invalid: {str(error).strip().splitlines()[0]}"
        ) from None
    return onnx_file


def _evaluate(onnx_file: str, job: Job) -> Any:
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(onnx_file)
    return lambda arrays: evaluator.run(None, dict(zip(job.names, arrays, strict=True)))


def _decomposed(program: Any, job: Job) -> Any:
    import torch

    decomposed = torch.onnx.export(program, optimize=False, verbose=False).exported_program
    return _in_torch(decomposed.module(), job)


def _unoptimised(stage: Stage) -> Stage:
    def run(product: Any, job: Job) -> Any:
        # Not on a copy of the job, which would lose what the stage sets.
        job.optimize = False
        try:
            return stage.run(product, job)
        finally:
            job.optimize = True

    return replace(stage, run=run)


def _in_torch(module: Any, job: Job) -> Any:
    first = [(buffer, buffer.clone()) for buffer in module.buffers()]

    def reset() -> None:
        for buffer, value in first:
            if not buffer.equal(value):
                buffer.detach().copy_(value)

    return Runner(torch_model.runner(module), reset=reset)


def _own(name: str, package: str, run: Callable[[Any, Job], Any]) -> Runtime:
    return Runtime(name, (Stage("load", run),), package, defines=True)


def _torch_or_onnxscript(verdict: Verdict, run_before: Callable[[Runtime], Verdict | None]) -> str:
    """torch's exporter decomposes and promotes the ops, and onnxscript translates them."""
    if verdict.stage == "convert":
        lacks_op = verdict.exception == "DispatchError"
        return "onnxscript" if lacks_op or "onnxscript" in verdict.packages else "torch"
    result = run_before(DECOMPOSED)
    if result and (result.silent or result.outcome == "pass"):
        return "torch" if result.silent else "onnxscript"
    return ""


# A stage that runs the code of two packages -> what tells which of them is at fault, if it can.
WITHIN = {to_onnx.FROM_PROGRAM: _torch_or_onnxscript}
VALIDATE = Stage("check", _validate, takes="onnx", gives="onnx")
ONNX = (
    Runtime(
        "ONNX's checker and evaluator",
        (VALIDATE, Stage("load", _evaluate, needs=("onnx.reference",), takes="onnx")),
        "onnx",
    ),
    Runtime(
        "ONNX Runtime with its optimiser off", (_unoptimised(onnxruntime.LOAD),), "onnxruntime"
    ),
    Runtime("TVM", (tvm.FROM_ONNX, tvm.COMPILE), "tvm"),
)
TFLITE = (
    Runtime("LiteRT's reference kernels", (_unoptimised(litert.LOAD),), "ai-edge-litert"),
    Runtime("TVM", (tvm.FROM_TFLITE, tvm.COMPILE), "tvm"),
)
# What torch hands to onnxscript: the program after torch's decompositions and type promotion.
DECOMPOSED = _own("torch, as decomposed for ONNX", "torch", _decomposed)
FOR_PRODUCT_OF = {
    torch_model.EXPORT: (_own("torch", "torch", lambda p, job: _in_torch(p.module(), job)),),
    torch_model.TRACE: (_own("torch", "torch", _in_torch),),
    tf_model.TRACE: (_own("TensorFlow", "tensorflow", lambda f, job: tf_model.runner(f)),),
    tf_model.TO_TFLITE: TFLITE,
    torch_to_tflite.TO_TFLITE: TFLITE,
    **dict.fromkeys(SIMPLIFIERS.values(), ONNX),
    **dict.fromkeys((to_onnx.FROM_PROGRAM, to_onnx.LEGACY, to_onnx.FROM_TF), ONNX),
}
FOR_INPUT_OF = {
    **dict.fromkeys((onnxruntime.LOAD, tvm.FROM_ONNX, iree.IMPORT), ONNX),
    **dict.fromkeys((litert.LOAD, tvm.FROM_TFLITE), TFLITE),
}


def runtimes_after(route: Route, count: int) -> tuple[Runtime, ...]:
    """Those that can run what the route's first `count` stages give."""
    made_by, read_by = route.stages[count - 1 : count + 1]
    made_by = torch_model.EXPORT if made_by.gives == "program" else made_by
    return FOR_PRODUCT_OF.get(made_by) or FOR_INPUT_OF.get(read_by, ())


def stages_of(route: Route, experiment: Experiment) -> tuple[Stage, ...]:
    count, stages = experiment.count, route.stages
    if not experiment.runtime:
        return (*stages[: count - 1], _unoptimised(stages[count - 1]), *stages[count:])
    runtimes = (*runtimes_after(route, count), DECOMPOSED)
    return stages[:count] + next(r for r in runtimes if r.name == experiment.runtime).stages
