"""The inputs and outputs of a converted file, paired with those of its source."""

import re
from collections.abc import Mapping
from textwrap import shorten

import numpy as np
from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.model import Arrays, Declared, Dynamic, InputPlan, Interface, Piece
from oracle.core.verdict import Expected, Reference
from oracle.errors import UsageError
from oracle.generate.model_inputs import declared_by

ADVICE = "Pass the source that the file was converted from"


def narrowed(declared: dict[str, Declared], interface: Interface) -> dict[str, Declared]:
    """The source's inputs, with each size fixed that the file has fixed."""
    fixed = {
        own: size
        for theirs, ours in _pairs("input", interface.inputs, declared).items()
        for own, size in zip(declared[ours].shape, interface.inputs[theirs].shape, strict=False)
        if isinstance(own, str) and isinstance(size, int)
    }
    return {
        name: Declared(
            each.dtype, [fixed.get(n, n) if isinstance(n, str) else n for n in each.shape]
        )
        for name, each in declared.items()
    }


def with_dynamic_axes(input_plan: InputPlan) -> InputPlan:
    """For a source that states no shapes: each size that is open in the file is dynamic."""
    if input_plan.converted is None or not input_plan.inputs:
        return input_plan
    theirs = input_plan.converted.inputs
    open_axes = [
        Dynamic(ours, axis, is_required=False)
        for name, ours in _pairs("input", theirs, declared_by(input_plan.inputs[0], [])).items()
        for axis, size in enumerate(theirs[name].shape)
        if isinstance(size, str)
    ]
    return replace(input_plan, dynamic=[*input_plan.dynamic, *open_axes])


def as_pixels_allow(inputs: Arrays, interface: Interface) -> Arrays:
    """Where the file takes an image, the source gets the nearest values that one can give."""
    pairs = _pairs("input", interface.inputs, declared_by(inputs, [])) if interface.images else {}
    for name in interface.images:
        array, (scale, bias) = inputs[pairs[name]], _per_channel(interface, name)
        values = _as_fed(array, interface, name) * scale + bias
        inputs = inputs | {pairs[name]: values.astype(array.dtype)}
    return inputs


def held_to(source: Piece, interface: Interface, file: str) -> Piece:
    """The converted file, with the source's inputs and right outputs in the file's own order."""
    case, reference = _without_own_state(source)
    moving = {name: dict(case.symbols.get(name, ())) for name in case.runs[0]}
    ours = {
        name: Declared(a.dtype.name, [moving[name].get(i, n) for i, n in enumerate(a.shape)])
        for name, a in case.runs[0].items()
    }
    inputs = _pairs("input", interface.inputs, ours)
    runs = []
    for run in case.runs:
        runs.append({n: _as_fed(run[own], interface, n) for n, own in inputs.items()})
        for name, array in runs[-1].items():
            if not _fits(interface.inputs[name], Declared(array.dtype.name, array.shape)):
                raise UsageError(
                    f"--against: the file's input {name!r} is {interface.inputs[name]}, so it "
                    f"cannot take the shape {list(array.shape)}. Pass inputs and axes that it takes"
                )
    symbols = {name: case.symbols[own] for name, own in inputs.items() if own in case.symbols}
    notes, expected = [*reference.notes, *_renamed("input", inputs)], []
    if reference.runs:
        own = case.output_names if source.case.onnx_names else [*map(_name, reference.runs[0])]
        pairs = zip(own, reference.runs[0], strict=True)
        given = {name: Declared(each.dtype, each.value.shape) for name, each in pairs}
        if {*map(_plain, interface.outputs)} < given.keys():
            # An export may keep only some outputs, and their names tell which.
            left_out = [name for name in given if name not in map(_plain, interface.outputs)]
            notes.append(f"the file does not give the source's {shorten(', '.join(left_out), 200)}")
        else:
            left_out = []
        kept = {name: each for name, each in given.items() if name not in left_out}
        outputs = _pairs("output", interface.outputs, kept)
        order = [[*given].index(name) for name in outputs.values()]
        expected = [[run[i] for i in order] for run in reference.runs]
        notes += _renamed("output", outputs)
    if interface.signature:
        notes.append(f"only the signature {interface.signature} was checked")
    reference = replace(reference, runs=expected, notes=notes)
    layouts = {name: case.layouts[own] for name, own in inputs.items() if own in case.layouts}
    case = replace(case, runs=runs, symbols=symbols, layouts=layouts)
    return replace(source, case=case, reference=reference, file=file)


def _without_own_state(source: Piece) -> tuple[Case, Reference]:
    """A file that was converted from the model as it is keeps such state, or has lost it."""
    case, own = source.case, {x.input: x.output for x in source.case.carried if x.own}
    runs = [{name: x for name, x in run.items() if name not in own} for run in case.runs]
    expected = [
        [each for place, each in enumerate(run) if place not in own.values()]
        for run in source.reference.runs
    ]
    case = replace(case, runs=runs, carried=[], onnx_names={})
    return case, replace(source.reference, runs=expected)


def _as_fed(array: np.ndarray, interface: Interface, name: str) -> np.ndarray:
    if name in interface.images:
        scale, bias = _per_channel(interface, name)
        array = np.clip(np.round((array - bias) / scale), 0, 255)
    return array.astype(interface.inputs[name].dtype)


def _per_channel(interface: Interface, name: str) -> list[np.ndarray]:
    return [np.array(each, "float32").reshape(-1, 1, 1) for each in interface.images[name]]


def _pairs(
    what: str, theirs: Mapping[str, Declared | None], ours: Mapping[str, Declared]
) -> dict[str, str]:
    """The file's names -> the source's: by name, or else in order among those of one shape."""
    by_name = {_plain(name) for name in theirs} == {*map(_plain, ours)}
    names = list(theirs)
    pairs: dict[str, str] = {}
    if len({re.sub(r"[_:]?\d+$", "", name) for name in names}) == 1:
        # Converters number them in the source's order, and then list them in another.
        names.sort(key=lambda name: (len(name), name))
    for name in names:
        free = (each for each in ours if each not in pairs.values())
        same = (each for each in free if not by_name or _plain(each) == _plain(name))
        pairs[name] = next((e for e in same if _fits(theirs[name], ours[e], what == "input")), "")
    if len(theirs) != len(ours) or not all(pairs.values()):
        listed = [
            "; ".join(f"{n}: {x or 'any'}" for n, x in each.items()) for each in (theirs, ours)
        ]
        raise UsageError(
            f"--against: the {what}s do not match. The file has {listed[0]}, and the source has "
            f"{listed[1]}. {ADVICE}"
        )
    return {name: pairs[name] for name in theirs}


def _fits(theirs: Declared | None, ours: Declared, is_fed: bool = False) -> bool:
    if theirs is None:
        return True
    # A backend may narrow a dtype, or take a bool as a number. It may not swap floats and integers.
    if is_fed and ours.dtype != "bool" and ("float" in ours.dtype) != ("float" in theirs.dtype):
        return False
    return len(theirs.shape) == len(ours.shape) and all(
        a == b or isinstance(a, str) or isinstance(b, str)
        for a, b in zip(theirs.shape, ours.shape, strict=True)
    )


def _name(output: Expected) -> str:
    """The key or the field, if the output has only that."""
    match = re.fullmatch(r"\['(.+)'\]|\.(\w+)", output.path)
    return match[1] or match[2] if match else f"output{output.path}"


def _plain(name: str) -> str:
    return re.sub(r"^serving_default_|:0$", "", name).replace(".", "_")


def _renamed(what: str, pairs: Mapping[str, str]) -> list[str]:
    if len(pairs) == 1 or all(_plain(theirs) == _plain(ours) for theirs, ours in pairs.items()):
        return []
    listed = ", ".join(f"{theirs} is {ours}" for theirs, ours in pairs.items())
    return [f"the {what}s were paired by shape and order: {listed}"]
