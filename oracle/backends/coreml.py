"""Core ML. Off macOS its runtime does not exist, so the converted MIL is interpreted."""

import functools
import json
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from oracle.backends import coreml_lossy as lossy
from oracle.backends.coreml_inputs import (
    as_images,
    exported_ranges,
    limits,
    make_contiguous,
    set_ranges,
    traced_ranges,
    with_names,
)
from oracle.backends.coreml_state import (
    FIRST_TARGET,
    kept_state,
    with_buffers,
    with_state_names,
)
from oracle.core.calling import Ports
from oracle.errors import unknown
from oracle.route import Backend, Job, Kept, Lowering, NoOutput, Remedy, Route, Runner, Stage
from oracle.stages import tf_model, torch_model
from oracle.stages.quantiser import in_blocks, kept_in_float32

NATIVE = sys.platform == "darwin"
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
Frontend = Literal["traced", "exported", "tf"]


def _target(job: Job, frontend: Frontend) -> str:
    is_raised = _state(job, frontend) or in_blocks(job)
    return job.settings.get("target", FIRST_TARGET if is_raised else DEFAULT_TARGET)


def _state(job: Job, frontend: Frontend) -> dict[int, int]:
    # A new export would rename the values that are to stay in float32.
    return {} if frontend == "tf" or _float32_values(job) else kept_state(job)


def _dynamic_axes(job: Job) -> list[list[int]]:
    return [[*feed.symbols] for feed in job.feeds]


def _passed(job: Job, frontend: Frontend) -> list[str]:
    """The feeds that the file takes."""
    return [name for place, name in enumerate(job.names) if place not in _state(job, frontend)]


def _returned(job: Job, frontend: Frontend) -> list[str]:
    held = _state(job, frontend).values()
    return [name for place, name in enumerate(job.result_names) if place not in held]


def _is_program(job: Job) -> bool:
    """Targets before iOS15 have only the older NeuralNetwork format, which holds no MIL."""
    return job.settings.get("target") not in ("iOS13", "iOS14")


def _written(job: Job) -> str:
    return f"{job.output}/model.{'mlpackage' if _is_program(job) else 'mlmodel'}"


def _float32_values(job: Job) -> list[str]:
    """The values whose ops stay in float32 when the rest of a model is lowered to float16."""
    return kept_in_float32(job) if job.half and _is_program(job) else []


def _names_around(op: Any) -> list[str]:
    """Those of a MIL op, and of all that it reads and writes. An argument may be a tuple."""
    read = [x if isinstance(x, list | tuple) else [x] for x in op.inputs.values()]
    values = [*op.outputs, *(var for each in read for var in each)]
    names = [each.name for var in values for each in (var, var.op) if each]
    # As they will be written, too.
    plain = [re.sub(r"\W", "_", each) for each in names]
    return [*names, *plain, *(f"op_{each}" for each in plain)]


def _fed_dtypes(job: Job) -> dict[str, str]:
    return {f.name: NARROWS.get(f.example.dtype.name, f.example.dtype.name) for f in job.feeds}


def _declared_dtypes(job: Job) -> dict[str, str]:
    """A bool input is declared as one, and fed as a float."""
    return _fed_dtypes(job) | {f.name: "bool" for f in job.feeds if f.example.dtype == bool}


def _declared_shapes(job: Job) -> dict[str, Any]:
    as_vectors = job.settings.get("scalars") == "vectors"
    return {name: [1] if as_vectors and not shape else shape for name, shape in job.shapes.items()}


def _convert(frontend: Frontend) -> Stage:
    def run(program: Any, job: Job) -> Any:
        import coremltools as ct

        job.settings = _checked(job.settings, ct.target.__members__)
        options: dict[str, Any] = {"minimum_deployment_target": ct.target[_target(job, frontend)]}
        if _is_program(job):
            options["package_dir"] = f"{job.folder}/model.mlpackage"
            options["compute_precision"] = ct.precision["FLOAT16" if job.half else "FLOAT32"]
        if _float32_values(job):
            kept = set(_float32_values(job))
            options["compute_precision"] = ct.transform.FP16ComputePrecision(
                lambda op: kept.isdisjoint(_names_around(op))
            )
        if not job.optimize:
            options["pass_pipeline"] = ct.PassPipeline.EMPTY
        order = None
        if _state(job, frontend):
            program = with_buffers(program, job.example, _state(job, frontend), _dynamic_axes(job))
        if frontend == "exported":
            make_contiguous(program)
            # An exported program carries its own inputs, and `inputs=` is not supported with one.
            program = program.run_decompositions({})
            if job.symbols:
                set_ranges(program, exported_ranges(job))
        else:
            ranges = {s: ct.RangeDim(*each) for s, each in traced_ranges(job).items()}
            dtypes = _declared_dtypes(job)
            options["inputs"] = [
                ct.TensorType(name, [ranges.get(n, n) for n in shape], np.dtype(dtypes[name]).type)
                for name, shape in _declared_shapes(job).items()
                if name in _passed(job, frontend)
            ]
        if _state(job, frontend) and frontend == "traced":
            options["states"] = [
                ct.StateType(ct.TensorType(shape=each.shape), name)
                for name, each in program.named_buffers(recurse=False)
            ]
        if frontend == "tf":
            program = [program.get_concrete_function()]
            order = [output.op.name for output in program[0].outputs]
        # Left to guess the source, coremltools loads a TensorFlow graph twice.
        source = "tensorflow" if frontend == "tf" else "pytorch"
        converted = ct.convert(program, source, compute_units=ct.ComputeUnit.CPU_ONLY, **options)
        if job.output:
            named, order = with_names(
                converted, _passed(job, frontend), _returned(job, frontend), order
            )
            if job.is_quantised:
                # The quantiser saves it.
                converted = named
            else:
                named.save(_written(job))
        product = converted, order
        return product

    kept = Kept("model.mlpackage", _save, _restore)
    return Stage(
        "convert", run, needs=("coremltools",), part="converter", optimiser="coremltools", kept=kept
    )


def _save(product: tuple[Any, list[str] | None], path: str, job: Job) -> None:
    converted, order = product
    # Only a package can be read back as MIL.
    if _is_program(job) and not _has_custom_op(converted):
        shutil.copytree(converted.package_path, path)
        Path(f"{path}.json").write_text(json.dumps(order))
        _note_emitted(converted, job)


def _restore(path: str, job: Job) -> tuple[Any, list[str] | None]:
    import coremltools as ct

    from oracle import mil

    converted = ct.models.MLModel(path, compute_units=ct.ComputeUnit.CPU_ONLY)
    if NATIVE:
        # The interpreter reads it for itself, and says if it cannot.
        with suppress(ValueError):
            converted._mil_program = mil.load(path)
    return converted, json.loads(Path(f"{path}.json").read_text())


def _note_emitted(converted: Any, job: Job) -> None:
    """From the program as it was converted, which is what a repro script has."""
    if len(job.cases) == 1 and converted._mil_program and not NATIVE:
        ops = eval(FINGERPRINT, {"mil": converted._mil_program, "np": np})
        text = str(converted._mil_program).strip()
        job.emitted = f"{text}\n# fingerprint {zlib.crc32(repr(ops).encode())}"


def _checked(settings: Mapping[str, Any], targets: Collection[str]) -> Mapping[str, Any]:
    if settings.get("target", DEFAULT_TARGET) not in targets:
        raise ValueError(unknown("Core ML target", settings["target"], targets))
    if settings.get("scalars", "vectors") != "vectors":
        raise ValueError(unknown("form of scalars", settings["scalars"], ["vectors"]))
    return settings


def _load(product: tuple[Any, list[str] | None], job: Job) -> Any:
    converted, order = product
    if job.output:
        converted = _read_back(converted, _written(job))
    description = converted.get_spec().description
    inputs, declared = ([x.name for x in each] for each in (description.input, description.output))
    # The TensorFlow frontend keeps names but not their order, and the torch frontends the reverse.
    fed_as = job.names if order else [*inputs]
    names = order if order and set(order) == set(declared) else [*declared]
    if job.own_state and description.state:
        fed_as, names = with_state_names(fed_as, names, _state(job, "traced"))
    job.output_names = names
    # The interpreter keeps each state's value here, and Core ML its own object.
    held: dict[str, Any] = {}
    predict: Callable[[Any], dict[str, Any]]
    if job.is_repro:
        predict = functools.partial(_predict, converted, held)
    elif NATIVE and converted._mil_program and not _has_custom_op(converted):
        predict = functools.partial(_predict_within_ranges, converted, held, declared)
    else:
        predict = _interpreter(converted, held, declared, job)

    def run(arrays: Sequence[np.ndarray]) -> list[Any]:
        # Core ML has no input of rank 0. The frontend that accepts one gives it the shape (1,).
        fed = zip(fed_as, arrays, _fed_dtypes(job).values(), strict=True)
        results = predict({n: np.atleast_1d(x).astype(t, "C") for n, x, t in fed if n in inputs})
        return [results[name] for name in names]

    return Runner(
        run,
        limits=[*limits(description, fed_as, job), *_raised(description, job)],
        ports=Ports.by_name(fed_as, inputs, [x if x in declared else None for x in names]),
        **{"reset": held.clear} if description.state else {},
    )


def _raised(description: Any, job: Job) -> list[str]:
    if "target" in job.settings:
        return []
    reasons = ["the model keeps state"] if job.own_state and description.state else []
    reasons += ["its weights have 4 bits"] if in_blocks(job) and job.is_of_a_model else []
    return [f"the deployment target was raised to {FIRST_TARGET}, since {x}" for x in reasons]


def _open_file(folder: str) -> Any:
    import pathlib

    import coremltools as ct

    (path,) = pathlib.Path(folder).glob("model.ml*")
    model = ct.models.MLModel(str(path), compute_units=ct.ComputeUnit.CPU_ONLY)

    def fed(array: np.ndarray) -> np.ndarray:
        return np.atleast_1d(array).astype(NARROWS.get(array.dtype.name, array.dtype), "C")

    state = model.make_state() if model.get_spec().description.state else None
    return lambda feeds: model.predict({name: fed(array) for name, array in feeds.items()}, state)


def _read_back(converted: Any, path: str) -> Any:
    import coremltools as ct

    loaded = ct.models.MLModel(path, compute_units=ct.ComputeUnit.CPU_ONLY)
    # A model that was read from disk lacks the program that a freshly converted one holds.
    loaded._mil_program = converted._mil_program
    return loaded


def _predict(converted: Any, held: dict[str, Any], feeds: dict[str, np.ndarray]) -> dict[str, Any]:
    description = converted.get_spec().description
    if description.state and not held:
        held["state"] = converted.make_state()
    results = converted.predict(as_images(description, feeds), held.get("state"))
    for each in description.state:
        results[each.name] = held["state"].read_state(each.name)
    outputs = converted._mil_program.functions["main"].outputs
    for each, var in zip(description.output, outputs, strict=True):
        # `predict` gives a scalar the shape (1,). Where the MIL has that shape too, it is a fault.
        if var.shape == () and results[each.name].shape == (1,):
            results[each.name] = results[each.name].reshape(())
    return results


def _predict_within_ranges(
    converted: Any, held: dict[str, Any], declared: list[str], feeds: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Core ML enforces the range that a file declares, which may start above a size that we run."""
    for each in converted.get_spec().description.input:
        ranges = each.type.multiArrayType.shapeRange.sizeRanges
        for size, allowed in zip(feeds[each.name].shape, ranges, strict=False):
            if size < allowed.lowerBound:
                reason = f"the model declares no size below {allowed.lowerBound}"
                return dict.fromkeys(declared, NoOutput("unverified", reason))
    return _predict(converted, held, feeds)


def _has_custom_op(converted: Any) -> bool:
    """Core ML would need the op's Swift class. Only the interpreter has its NumPy kernel."""
    from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

    from oracle.mil.interpreter import op_types

    # A model that was kept has no program, and no such op.
    program = converted._mil_program
    return program is not None and not op_types(program).isdisjoint(SSAOpRegistry.custom_ops)


def _program(converted: Any, job: Job) -> Any:
    """As it was written, unless it has a custom op, which coremltools cannot read back."""
    from oracle import mil

    if not _is_program(job) or _has_custom_op(converted):
        return converted._mil_program
    return mil.load(_written(job) if job.output else converted.package_path)


def _interpreter(
    converted: Any, held: dict[str, Any], declared: list[str], job: Job
) -> Callable[[Any], dict[str, Any]]:
    from oracle import mil

    try:
        program = _program(converted, job)
    except ValueError as error:
        # Core ML itself may well load it. A pack is split, so that the other cases are judged.
        if len(job.cases) > 1:
            raise
        unread = NoOutput("unverified", f"coremltools cannot read its package back: {error}")
        return lambda feeds: dict.fromkeys(declared, unread)
    _note_emitted(converted, job)

    def predict(feeds: dict[str, np.ndarray]) -> dict[str, Any]:
        results = dict(zip(declared, mil.interpret(program, feeds, held), strict=True))
        return {name: lossy.as_output(each) for name, each in (held | results).items()}

    return predict


# The interpreter follows MIL's definitions, so what it shows is the converter's doing.
LOAD = Stage(
    "load",
    _load,
    needs=("coremltools", "scipy"),
    component="coreml" if NATIVE else "",
    part="kernel" if NATIVE else "converter",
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


def _route(name: str, frontend: Frontend, *stages: Stage, tier: Any = "quick") -> Route:
    converting = (*stages, _convert(frontend))
    return Route(
        name,
        "tf" if frontend == "tf" else "torch",
        (*converting, LOAD),
        tier=tier,
        lowers_to=("float16",),
        narrows=NARROWS,
        inspection=_inspection,
        needs_ranges=True,
        lowering=Lowering(
            lossy.SCHEMES,
            (*converting, lossy.QUANTISE, LOAD),
            reading=lossy.reading(LOAD, _program),
            cells=lossy.CELLS,
        ),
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
    settings=("target", "scalars", "float32", "scheme"),
    remedies=(
        Remedy(
            "Rank-0", "scalars", "vectors", "An input of rank 0 is declared with the shape (1,)."
        ),
    ),
    open_file=_open_file,
    suffixes=(".mlpackage", ".mlmodel"),
    usual_precision="float16",
)
