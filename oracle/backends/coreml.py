"""Core ML. Off macOS its runtime does not exist, so the converted MIL is interpreted."""

import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from oracle.errors import unknown
from oracle.route import Backend, Job, NoOutput, Route, Stage
from oracle.stages import tf_model, torch_model

NATIVE = sys.platform == "darwin"
# A RangeDim needs an upper bound.
LARGEST = 2**16
DEFAULT_TARGET = "iOS17"
# Core ML has no 64-bit types, and a model's inputs and outputs are int32 or floats.
NARROWS = {
    "int64": "int32",
    "float64": "float32",
    "float16": "float32",
    "bool": "float32",
    "int8": "int32",
    "uint8": "int32",
    "int16": "int32",
}
# A program's ops and constant arguments, without the names, which vary. A repro script must
# compute the very same thing, so it is kept as text.
FINGERPRINT = (
    "[(op.op_type, [(k, np.asarray(getattr(v, 'val', None)).ravel()[:999].tolist()) "
    "for k, v in sorted(op.inputs.items())]) "
    "for op in mil.functions['main'].operations if op.op_type != 'const']"
)
Origin = Literal["traced", "exported", "tf"]


def _target(job: Job) -> str:
    return job.settings.get("target", DEFAULT_TARGET)


def _is_program(job: Job) -> bool:
    """Targets before iOS15 have only the older NeuralNetwork format, which holds no MIL."""
    return _target(job) not in ("iOS13", "iOS14")


def _input_dtype(array: np.ndarray) -> str:
    return "bool" if array.dtype == bool else NARROWS.get(array.dtype.name, array.dtype.name)


def _convert(origin: Origin) -> Stage:
    source = "tensorflow" if origin == "tf" else "pytorch"

    def run(model: Any, job: Job) -> Any:
        import coremltools as ct

        if _target(job) not in ct.target.__members__:
            raise ValueError(unknown("Core ML target", _target(job), ct.target.__members__))
        options: dict[str, Any] = {"minimum_deployment_target": ct.target[_target(job)]}
        if _is_program(job):
            options["package_dir"] = str(Path(job.folder, "model.mlpackage"))
            options["compute_precision"] = ct.precision[_precision(job)]
        order = None
        if origin == "exported":
            # An exported program carries its own inputs, and `inputs=` is not supported with one.
            model = model.run_decompositions({})
        else:
            options["inputs"] = _inputs(job)
        if origin == "tf":
            model = [model.get_concrete_function()]
            order = [output.op.name for output in model[0].outputs]
        # Left to guess the source, coremltools loads a TensorFlow graph twice.
        return ct.convert(model, source, compute_units=ct.ComputeUnit.CPU_ONLY, **options), order

    def script(job: Job) -> str:
        model = {
            "traced": "program",
            "exported": "program.run_decompositions({})",
            "tf": "[function.get_concrete_function()]",
        }[origin]
        lines = ["import coremltools as ct"]
        options = [f"minimum_deployment_target=ct.target.{_target(job)}"]
        if _is_program(job):
            options += [f"compute_precision=ct.precision.{_precision(job)}"]
        options += ["compute_units=ct.ComputeUnit.CPU_ONLY"]
        if origin != "exported":
            lines += _inputs_script(job)
            options += ["inputs=inputs"]
        lines += [f'converted = ct.convert(\n    {model},\n    "{source}",']
        return "\n".join([*lines, *(f"    {option}," for option in options), ")"])

    return Stage("convert", run, script, needs=("coremltools",))


def _precision(job: Job) -> str:
    return "FLOAT16" if job.half else "FLOAT32"


def _traced_sizes(job: Job) -> dict[str, int]:
    return {s: feed.example.shape[axis] for feed in job.feeds for axis, s in feed.symbols.items()}


def _inputs(job: Job) -> list[Any]:
    import coremltools as ct

    ranges = {s: ct.RangeDim(1, LARGEST, default=n) for s, n in _traced_sizes(job).items()}
    return [
        ct.TensorType(
            feed.name,
            [ranges.get(feed.symbols.get(i, ""), n) for i, n in enumerate(feed.example.shape)],
            np.dtype(_input_dtype(feed.example)).type,
        )
        for feed in job.feeds
    ]


def _inputs_script(job: Job) -> list[str]:
    inputs = ", ".join(
        f'ct.TensorType("{feed.name}", [{", ".join(_dimensions(feed))}], '
        f"np.{_input_dtype(feed.example)})"
        for feed in job.feeds
    )
    ranges = [
        f"{s} = ct.RangeDim(1, {LARGEST}, default={n})" for s, n in _traced_sizes(job).items()
    ]
    return [*ranges, f"inputs = [{inputs}]"]


def _dimensions(feed: Any) -> list[str]:
    return [feed.symbols.get(axis, str(size)) for axis, size in enumerate(feed.example.shape)]


def _load(origin: Origin) -> Stage:
    def load(product: tuple[Any, list[str] | None], job: Job) -> Any:
        converted, order = product
        description = converted.get_spec().description
        declared = [output.name for output in description.output]
        # The TensorFlow frontend keeps the outputs' names but not their order.
        job.output_names = order if order and set(order) == set(declared) else declared
        native = NATIVE and not _has_custom_op(converted)
        predict = _native(converted) if native else _interpreter(converted, declared, job)
        inputs = [each.name for each in description.input]
        # The torch frontends keep the inputs' order, but may rename them.
        names = [feed.name for feed in job.feeds] if origin == "tf" else inputs

        def run(arrays: Sequence[np.ndarray]) -> list[Any]:
            named = dict(zip(names, arrays, strict=True))
            results = predict({name: _as_input(named[name]) for name in inputs})
            return [results[name] for name in job.output_names]

        return run

    def script(job: Job) -> str:
        inputs = "inputs" if origin == "tf" else "description.input"
        dtypes = [_as_input(feed.example).dtype.name for feed in job.feeds]
        lines = [
            "description = converted.get_spec().description",
            f"fed = zip({inputs}, feeds, {dtypes})",
            "results = converted.predict({i.name: np.atleast_1d(x).astype(t) for i, x, t in fed})",
            "names = [y.name for y in description.output]",
            'for name, y in zip(names, converted._mil_program.functions["main"].outputs):',
            "    if y.shape == () and results[name].shape == (1,):  # Core ML has no scalars",
            "        results[name] = results[name].reshape(())",
        ]
        if origin == "tf":
            lines += [
                "order = [y.op.name for y in function.get_concrete_function().outputs]",
                "names = order if set(order) == set(names) else names",
            ]
        return "\n".join([*lines, "outputs = [results[name] for name in names]"])

    return Stage("load", load, script, needs=("scipy",))


def _as_input(array: np.ndarray) -> np.ndarray:
    """Core ML has no input of rank 0. The frontend that accepts one gives it the shape (1,)."""
    return np.atleast_1d(array).astype(NARROWS.get(array.dtype.name, array.dtype))


def _native(converted: Any) -> Callable[[Any], dict[str, Any]]:
    description = converted.get_spec().description
    declared = [output.name for output in description.output]
    outputs = converted._mil_program.functions["main"].outputs
    scalars = [name for name, var in zip(declared, outputs, strict=True) if var.shape == ()]

    def predict(feeds: dict[str, np.ndarray]) -> dict[str, Any]:
        # torch.export starts a dynamic size at 2, and Core ML enforces the range that it is given.
        for each in description.input:
            ranges = each.type.multiArrayType.shapeRange.sizeRanges
            for size, allowed in zip(feeds[each.name].shape, ranges, strict=False):
                if size < allowed.lowerBound:
                    reason = f"the model declares no size below {allowed.lowerBound}"
                    return dict.fromkeys(declared, NoOutput("unverified", reason))
        results = converted.predict(feeds)
        # `predict` gives a scalar the shape (1,). Where the MIL has that shape too, it is a fault.
        return results | {n: results[n].reshape(()) for n in scalars if results[n].shape == (1,)}

    return predict


def _has_custom_op(converted: Any) -> bool:
    """Core ML would need the op's Swift class. Only the interpreter has its NumPy kernel."""
    from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

    from oracle.mil.interpreter import op_types

    return not op_types(converted._mil_program).isdisjoint(SSAOpRegistry.custom_ops)


def _interpreter(converted: Any, declared: list[str], job: Job) -> Callable[[Any], dict[str, Any]]:
    from oracle import mil

    # coremltools cannot read a custom op back from a package.
    reloads = _is_program(job) and not _has_custom_op(converted)
    try:
        program = mil.load(converted.package_path) if reloads else converted._mil_program
    except ValueError as error:
        # Core ML itself may well load it. A pack is split, so that the other cases are judged.
        if len(job.cases) > 1:
            raise
        unread = NoOutput("unverified", f"coremltools cannot read its package back: {error}")
        return lambda feeds: dict.fromkeys(declared, unread)
    if len(job.cases) == 1:
        ops = eval(FINGERPRINT, {"mil": converted._mil_program, "np": np})
        job.emitted = f"{str(program).strip()}\n# fingerprint {zlib.crc32(repr(ops).encode())}"

    def translate(result: Any) -> Any:
        if isinstance(result, mil.Unverified):
            return NoOutput("unverified", str(result))
        return NoOutput("error", str(result)) if isinstance(result, mil.Invalid) else result

    return lambda feeds: dict(
        zip(declared, map(translate, mil.interpret(program, feeds)), strict=True)
    )


def _inspection(job: Job, problem: str, native: str) -> str:
    """Without a runtime, the fault exists for as long as the same MIL is emitted."""
    return (
        "import sys, zlib\n"
        'if sys.platform != "darwin":\n'
        "    print(mil := converted._mil_program)\n"
        f"    ops = {FINGERPRINT}\n"
        f"    same = zlib.crc32(repr(ops).encode()) == {job.emitted.rpartition(' ')[2]}\n"
        f"    problem = {f'By the definitions of its ops, this MIL is wrong: {problem}'!r}\n"
        '    sys.exit(problem if same else print("The MIL has changed: run the oracle again."))\n'
        f"{native}"
    )


def _route(name: str, origin: Origin, *stages: Stage, tier: Any = "quick") -> Route:
    return Route(
        name,
        "tf" if origin == "tf" else "torch",
        (*stages, _convert(origin), _load(origin)),
        tier=tier,
        lowers_to_half=True,
        narrows=NARROWS,
        inspection=_inspection,
    )


BACKEND = Backend(
    "coreml",
    (
        _route("torch.coreml", "traced", torch_model.MODULE, torch_model.TRACE),
        _route(
            "torch.export.coreml", "exported", torch_model.MODULE, torch_model.EXPORT, tier="full"
        ),
        _route("tf.coreml", "tf", tf_model.FUNCTION, tf_model.TRACE),
    ),
    module="coremltools",
    requirement="pytest-op-oracle[coreml]",
    label=lambda: "Core ML" if NATIVE else "Core ML (converter, MIL interpreted)",
    aliases=("coremltools",),
    settings=("target",),
)
