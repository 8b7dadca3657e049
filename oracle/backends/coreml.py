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
    def run(model: Any, job: Job) -> Any:
        import coremltools as ct

        if _target(job) not in ct.target.__members__:
            raise ValueError(unknown("Core ML target", _target(job), ct.target.__members__))
        ranges = {
            symbol: ct.RangeDim(1, LARGEST, default=feed.example.shape[axis])
            for feed in job.feeds
            for axis, symbol in feed.symbols.items()
        }
        inputs = [
            ct.TensorType(
                feed.name,
                [ranges.get(feed.symbols.get(i, ""), n) for i, n in enumerate(feed.example.shape)],
                np.dtype(_input_dtype(feed.example)).type,
            )
            for feed in job.feeds
        ]
        options: dict[str, Any] = {"minimum_deployment_target": ct.target[_target(job)]}
        if _is_program(job):
            options["package_dir"] = str(Path(job.folder, "model.mlpackage"))
            options["compute_precision"] = ct.precision["FLOAT16" if job.half else "FLOAT32"]
        order = None
        if origin == "exported":
            model = model.run_decompositions({})
        elif origin == "tf":
            model = [model.get_concrete_function()]
            order = [output.op.name for output in model[0].outputs]
        # Left to guess the source, coremltools loads a TensorFlow graph twice.
        source = "tensorflow" if origin == "tf" else "pytorch"
        converted = ct.convert(
            model, source, inputs=inputs, compute_units=ct.ComputeUnit.CPU_ONLY, **options
        )
        return converted, order

    def script(job: Job) -> str:
        inputs = ", ".join(
            f'ct.TensorType("{feed.name}", [{", ".join(_dimensions(feed))}], '
            f"np.{_input_dtype(feed.example)})"
            for feed in job.feeds
        )
        model = {
            "traced": "program",
            "exported": "program.run_decompositions({})",
            "tf": "[function.get_concrete_function()]",
        }[origin]
        options = f"minimum_deployment_target=ct.target.{_target(job)}"
        if _is_program(job) and not job.half:
            options += ", compute_precision=ct.precision.FLOAT32"
        sizes = {s: f.example.shape[axis] for f in job.feeds for axis, s in f.symbols.items()}
        ranges = "".join(
            f"{symbol} = ct.RangeDim(1, {LARGEST}, default={size})\n"
            for symbol, size in sizes.items()
        )
        return (
            f"import coremltools as ct\n{ranges}inputs = [{inputs}]\n"
            f"converted = ct.convert({model}, inputs=inputs, {options})"
        )

    return Stage("convert", run, script, needs=("coremltools",))


def _dimensions(feed: Any) -> list[str]:
    return [feed.symbols.get(axis, str(size)) for axis, size in enumerate(feed.example.shape)]


def _load(product: tuple[Any, list[str] | None], job: Job) -> Any:
    converted, order = product
    description = converted.get_spec().description
    declared = [output.name for output in description.output]
    # The TensorFlow frontend keeps the outputs' names but not their order.
    job.output_names = order if order and set(order) == set(declared) else declared
    native = NATIVE and not _has_custom_op(converted)
    predict = converted.predict if native else _interpreter(converted, declared, job)

    def run(arrays: Sequence[np.ndarray]) -> list[Any]:
        named = {feed.name: array for feed, array in zip(job.feeds, arrays, strict=True)}
        feeds = {each.name: named[each.name] for each in description.input}
        results = predict(
            {n: a.astype(NARROWS.get(a.dtype.name, a.dtype)) for n, a in feeds.items()}
        )
        return [results[name] for name in job.output_names]

    return run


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


LOAD = Stage(
    "load",
    _load,
    "results = converted.predict({each.name: x for each, x in zip(inputs, feeds)})\n"
    "outputs = [results[output.name] for output in converted.get_spec().description.output]",
    needs=("scipy",),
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


def _route(name: str, source: Any, *stages: Stage, tier: Any = "quick") -> Route:
    return Route(
        name,
        source,
        (*stages, LOAD),
        tier=tier,
        lowers_to_half=True,
        narrows=NARROWS,
        inspection=_inspection,
    )


BACKEND = Backend(
    "coreml",
    (
        _route("torch.coreml", "torch", torch_model.MODULE, torch_model.TRACE, _convert("traced")),
        _route(
            "torch.export.coreml",
            "torch",
            torch_model.MODULE,
            torch_model.EXPORT,
            _convert("exported"),
            tier="full",
        ),
        _route("tf.coreml", "tf", tf_model.FUNCTION, tf_model.TRACE, _convert("tf")),
    ),
    module="coremltools",
    requirement="pytest-op-oracle[coreml]",
    label=lambda: "Core ML" if NATIVE else "Core ML (converter, MIL interpreted)",
    aliases=("coremltools",),
    settings=("target",),
)
