"""Compute a case's right answers, and how far from them a correct backend may be."""

import importlib
import importlib.util
from collections.abc import Callable
from contextlib import nullcontext

import ml_dtypes
import numpy as np

from oracle.core.case import Case, in_float64
from oracle.core.precision import DEFAULT, precision_of
from oracle.core.tree import leaves
from oracle.core.verdict import Expected, Reference
from oracle.errors import OracleError, unknown
from oracle.generate.rare import space_of
from oracle.generate.space import Space
from oracle.judge import exceptions
from oracle.judge.compare import compare
from oracle.judge.error_models import MODELS, SIMULATED, Allowance, Inputs, Problem
from oracle.route import MODULES
from oracle.spec import Params, Spec

Evaluate = Callable[[Inputs], dict[str, np.ndarray]]


class ShapesDisagree(Exception):
    """The source's shape is wrong, as its own cell says. A converter may follow either."""


def compute_reference(spec: Spec, case: Case, source: str, eager: bool) -> Reference:
    try:
        return _reference(spec, case, source, eager)
    except Exception as error:
        if not space_of(Space(spec, source), case.params).rare:
            raise
        # The spec was not written for that choice, so this is no fault of its own.
        return Reference(missing=f"the spec does not take it: {exceptions.summary(error)}")


def _reference(spec: Spec, case: Case, source: str, eager: bool) -> Reference:
    if spec.error_model(case.p) == SIMULATED and source == "torch":
        # It imports torch, which a worker for TensorFlow may lack.
        from oracle.frameworks.simulated_reference import simulated_reference

        evaluate = _source(spec, case, source)
        natives = [evaluate(case.inputs(run)) for run in range(len(case.runs))]
        return simulated_reference(spec, case, natives)
    result = Reference()
    for run in range(len(case.runs)):
        try:
            native = _source(spec, case, source)(case.laid_out(run) | case.constants)
        except Exception as error:
            if not exceptions.is_missing_kernel(error):
                raise
            return Reference(
                missing=f"{MODULES[source]} itself refuses: {exceptions.summary(error)}"
            )
        try:
            with np.errstate(all="ignore"):
                expected, result.name = _expect(spec, case, run, source, eager, native)
        except ShapesDisagree:
            return Reference(missing=f"{MODULES[source]} and the NumPy reference differ in shape")
        result.runs.append(expected)
    if eager and source == "tf" and spec.numpy is None and _torch_disagrees(spec, case, result):
        result.notes.append("torch and TensorFlow disagree on some cases")
    return result


def _expect(
    spec: Spec, case: Case, run: int, source: str, eager: bool, native: dict[str, np.ndarray]
) -> tuple[list[Expected], str]:
    wide = in_float64(case.laid_out(run) | case.constants)
    evaluate, name = _evaluator(spec, case, source, eager, wide)
    values = evaluate(wide)
    if set(values) != set(native):
        raise OracleError(f"{name} returns {list(values)}, but {source} returns {list(native)}")
    model = spec.error_model(case.p)
    if model not in MODELS:
        raise OracleError(unknown("error model", model, MODELS))
    # Where the source is wrong, its own cell says so. A backend that is right is not blamed.
    independent = _numpy(spec, case, (0.0, 0.0, 0.0))(wide) if spec.numpy and not eager else {}
    if any(independent.get(path, own).shape != own.shape for path, own in native.items()):
        raise ShapesDisagree
    floats = {array.dtype.name for array in case.inputs(run).values() if array.dtype.kind == "f"}
    integer = _largest_integer(wide)
    # A converter or a cast lowers such a case, so it promotes to 16 bits and the source to 32.
    computed_in = precision_of(case.precision).computed_in
    lowered = computed_in != DEFAULT and DEFAULT in floats
    cast_to = [computed_in] if precision_of(case.precision).cast else []
    expected = []
    for path, own in native.items():
        allowance, value = Allowance(0.0), values[path]
        if own.dtype.kind == "f":
            # Integers divided in a float16 case still give float32.
            precision = ml_dtypes.finfo(computed_in if own.dtype == "float32" else own.dtype)
            value = value.astype("float64")
            problem = Problem(
                wide,
                value,
                lambda inputs, at=path: evaluate(inputs)[at].astype("float64"),  # type: ignore[misc]
                lambda jitter, at=path: _numpy(spec, case, jitter)(wide)[at],  # type: ignore[misc]
                precision,
            )
            allowance = MODELS[model].allow(problem)
            allowance.alternatives.append(value.astype(precision.dtype).astype("float64"))
        bound = np.broadcast_to(allowance.bound, value.shape).astype("float64")
        if own.dtype.kind == "f":
            # The integer becomes infinite when it is promoted to the result's type.
            unbounded = integer > float(precision.max)
        else:
            unbounded = lowered and _rounds(integer, case.precision)
        if unbounded:
            bound = np.full(value.shape, np.inf)
        if name.endswith("native run"):
            # The reference has the same rounding errors as the backend.
            bound = np.asarray(bound * 2)
        alternatives = allowance.alternatives
        # Promotion rounds a large integer first, as the source defines and float64 does not.
        if not eager or any(_rounds(integer, dtype) for dtype in (*floats, *cast_to)):
            others = (own, independent.get(path, own))
            alternatives += [a.astype(value.dtype) for a in others if a.shape == value.shape]
        expected.append(Expected(path, own.dtype.name, value, bound, _others(value, alternatives)))
    return expected, name


def _others(value: np.ndarray, answers: list[np.ndarray]) -> list[np.ndarray]:
    """Without repeats, which would be most of a large reference."""
    distinct = [value]
    for answer in map(np.asarray, answers):
        if not any(np.array_equal(answer, each) for each in distinct):
            distinct.append(answer)
    return distinct[1:]


def _largest_integer(inputs: Inputs) -> float:
    integers = [array.astype(float) for array in inputs.values() if array.dtype.kind in "iu"]
    return max((float(np.abs(array).max(initial=0)) for array in integers), default=0.0)


def _rounds(integer: float, dtype: str) -> bool:
    """Whether `dtype` may round an integer of this size."""
    return integer > 2 / float(ml_dtypes.finfo(dtype).eps)


def _evaluator(
    spec: Spec, case: Case, source: str, eager: bool, wide: Inputs
) -> tuple[Evaluate, str]:
    """The most precise reference there is, and its name."""
    numpy = (_numpy(spec, case, (0.0, 0.0, 0.0)), "the NumPy reference")
    if eager and spec.numpy:
        return numpy
    evaluate = _source(spec, case, source)
    has_floats = any(array.dtype.kind == "f" for array in wide.values())
    try:
        results = evaluate(wide).values()
        if source == "torch" and not has_floats and any(a.dtype == DEFAULT for a in results):
            return _without_overflow(evaluate), "torch in float64"
        # Some ops accept float64, and compute in float32 all the same.
        if not has_floats or all(a.dtype.kind != "f" or a.dtype == "float64" for a in results):
            return evaluate, f"{MODULES[source]} in float64"
    except Exception:
        # The native run worked, so this is a missing float64 kernel.
        pass
    if spec.numpy:
        return numpy
    dtypes = {name: array.dtype for name, array in case.inputs(0).items()}
    return (
        lambda inputs: evaluate({name: a.astype(dtypes[name]) for name, a in inputs.items()}),
        f"{MODULES[source]}'s native run",
    )


def _without_overflow(evaluate: Evaluate) -> Evaluate:
    """torch defines that integers become float32, but not that `sinh(89)` overflows on the way."""

    def mended(inputs: Inputs) -> dict[str, np.ndarray]:
        import torch

        results, before = evaluate(inputs), torch.get_default_dtype()
        if all(np.isfinite(each).all() for each in results.values()):
            return results
        torch.set_default_dtype(torch.float64)
        try:
            wide = evaluate(inputs)
        finally:
            torch.set_default_dtype(before)
        return {
            path: np.where(np.isinf(own), wide[path].astype(own.dtype), own)
            for path, own in results.items()
        }

    return mended


def _source(spec: Spec, case: Case, source: str) -> Evaluate:
    framework = importlib.import_module(MODULES[source])
    tensor = framework.tensor if source == "torch" else framework.constant
    call = spec.call(source)
    assert call is not None

    def evaluate(inputs: Inputs) -> dict[str, np.ndarray]:
        # torch hands some ops to oneDNN on some CPUs, and a reference must not vary so.
        with (
            framework.backends.mkldnn.flags(enabled=False, allow_tf32=None)
            if source == "torch"
            else nullcontext()
        ):
            result = case.call(call.function, framework, {n: tensor(a) for n, a in inputs.items()})
        found = dict(leaves(result, source))
        if not found or not all(hasattr(leaf, "numpy") for leaf in found.values()):
            raise OracleError(f"the {source} call must return tensors, not {result!r}")
        if source == "torch":
            found = {path: leaf.detach() for path, leaf in found.items()}
        return {path: np.asarray(leaf.numpy()) for path, leaf in found.items()}

    return evaluate


def _numpy(spec: Spec, case: Case, jitter: tuple[float, ...]) -> Evaluate:
    def evaluate(inputs: Inputs) -> dict[str, np.ndarray]:
        if spec.numpy is None:
            raise OracleError("this error model needs a NumPy reference that reads `p.jitter`")
        result = spec.numpy(np, Params(**case.params, jitter=jitter), **inputs)
        return {path: np.asarray(leaf) for path, leaf in leaves(result, "numpy")}

    return evaluate


def _torch_disagrees(spec: Spec, case: Case, tf_reference: Reference) -> bool:
    call = spec.call("torch")
    if call is None or not call.covers(case.p) or not importlib.util.find_spec("torch"):
        return False
    try:
        results = _source(spec, case, "torch")(case.inputs(0))
    except Exception:
        # The torch cells report that.
        return False
    ours = [results[each.path] for each in tf_reference.runs[0] if each.path in results]
    dtypes = {
        want.dtype: got.dtype.name for want, got in zip(tf_reference.runs[0], ours, strict=False)
    }
    return compare(tf_reference.runs[0], ours, dtypes).failed
