"""The inputs and outputs of a converted file, paired with those of its source."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from oracle.core.case import Case
from oracle.core.model import Piece
from oracle.core.precision import DEFAULT
from oracle.core.verdict import Expected
from oracle.errors import UsageError
from oracle.generate.model_inputs import Declared

ADVICE = "Pass the source that the file was converted from"


class Interface(NamedTuple):
    """Each is in the order in which the backend's last stage takes or gives them."""

    inputs: dict[str, Declared]
    # None where the file does not state the shape.
    outputs: Mapping[str, Declared | None]
    has_float16: bool
    is_quantised: bool = False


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


def held_to(source: Piece, interface: Interface, file: str) -> Piece:
    """The converted file, with the source's inputs and right outputs in the file's own order."""
    case, reference = source.case, source.reference
    moving = {name: dict(case.symbols.get(name, ())) for name in case.runs[0]}
    ours = {
        name: Declared(a.dtype.name, [moving[name].get(i, n) for i, n in enumerate(a.shape)])
        for name, a in case.runs[0].items()
    }
    inputs = _pairs("input", interface.inputs, ours)
    runs = []
    for run in case.runs:
        runs.append({n: run[own].astype(interface.inputs[n].dtype) for n, own in inputs.items()})
        for name, array in runs[-1].items():
            if not _fits(interface.inputs[name], Declared(array.dtype.name, array.shape)):
                raise UsageError(
                    f"--against: the file's input {name!r} is {interface.inputs[name]}, so it "
                    f"cannot take the shape {list(array.shape)}. Pass inputs and axes that it takes"
                )
    symbols = {name: case.symbols[own] for name, own in inputs.items() if own in case.symbols}
    notes, expected = [*reference.notes, *_renamed("input", inputs)], []
    if reference.runs:
        given = {_name(each): Declared(each.dtype, each.value.shape) for each in reference.runs[0]}
        outputs = _pairs("output", interface.outputs, given)
        order = [[*given].index(name) for name in outputs.values()]
        expected = [[run[i] for i in order] for run in reference.runs]
        notes += _renamed("output", outputs)
    if interface.has_float16 and case.precision == DEFAULT:
        notes.append("the file holds float16, and was held to float32: pass --precision float16")
    reference = replace(reference, runs=expected, notes=notes)
    return replace(
        source, case=Case(case.params, {}, runs, symbols), reference=reference, file=file
    )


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
    return re.sub(r"^serving_default_|:0$", "", name)


def _renamed(what: str, pairs: Mapping[str, str]) -> list[str]:
    if len(pairs) == 1 or all(_plain(theirs) == _plain(ours) for theirs, ours in pairs.items()):
        return []
    listed = ", ".join(f"{theirs} is {ours}" for theirs, ours in pairs.items())
    return [f"the {what}s were paired by shape and order: {listed}"]
