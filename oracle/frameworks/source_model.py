"""The model that a route is held to, and running it as its author would."""

import abc
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from oracle.core.case import Case
from oracle.core.model import Arrays, InputPlan, Observed
from oracle.core.precision import DEFAULT
from oracle.errors import UsageError
from oracle.frameworks.graph import Graph
from oracle.generate import fresh_inputs, model_inputs
from oracle.generate.model_inputs import Declared, shapes_text
from oracle.judge.exceptions import summary

RANDOM = "the model is random, so no output is the right one: pass its noise in as an input"
TRAINING = "the model is in training mode, so its runs differ: call .eval() on it"
UNSTABLE = "on these inputs, a rounding error can change a shape or an index: pass others"
BFLOAT16 = "bfloat16 cannot be checked, since NumPy has no such dtype: cast the model to float32"


class NoReference(Exception):
    """The model may be valid, but what should compute its right outputs cannot."""


class SourceModel(abc.ABC):
    # Limits that the file states.
    notes: Sequence[str] = ()
    is_quantised = False

    @abc.abstractmethod
    def declared(self, input_plan: InputPlan) -> dict[str, Declared]:
        """The inputs, in the model's order."""

    @abc.abstractmethod
    def run(self, inputs: Arrays) -> Arrays:
        """The outputs by their paths. Raises on inputs that the model does not claim to handle."""

    @abc.abstractmethod
    def graph(self, inputs: Arrays) -> Graph:
        """A graph that holds at least for these inputs."""

    def example(self) -> Arrays | None:
        """Inputs that the file itself holds."""
        return None

    def for_routes(self, file: str, case: Case, folder: str) -> str:
        """The file that the routes convert. `file` is the one that this was read from."""
        return file


def observe(
    run: Callable[[Arrays], Arrays], declared: Mapping[str, Declared], input_plan: InputPlan
) -> Observed:
    """Run a model on each set of inputs, and on the first of them at other sizes."""
    for name, each in declared.items():
        if each.dtype == "bfloat16":
            raise UsageError(BFLOAT16)
        if not each.dtype.startswith(("float", "int", "uint", "bool")):
            raise UsageError(f"the input {name!r} is {each.dtype}: only real numbers can be fed")
    ranges = model_inputs.size_ranges(input_plan.dynamic, declared)
    sets = [model_inputs.checked(each, declared) for each in input_plan.inputs]
    notes = [] if sets else ["the inputs are random floats, and 1 for integers: pass real ones"]
    sets = sets or [model_inputs.random_inputs(declared, ranges)]
    fixed = {symbol for symbol, (least, most) in ranges.items() if least == most}
    symbols = {
        name: [
            (i, identifier(n))
            for i, n in enumerate(each.shape)
            if isinstance(n, str) and n not in fixed
        ]
        for name, each in declared.items()
    }
    params = {} if input_plan.precision == DEFAULT else {"precision": input_plan.precision}
    case = Case(params, {}, list(sets), {name: axes for name, axes in symbols.items() if axes})
    case.ranges = {identifier(symbol): sizes for symbol, sizes in ranges.items()}
    try:
        outputs, again = [*map(run, sets)], run(sets[0])
    except NoReference as error:
        return Observed(case, missing=str(error))
    except UsageError:
        raise
    except Exception as error:
        hint = "" if input_plan.inputs else ". They were generated: pass real ones with --inputs"
        raise UsageError(f"the model fails on its inputs: {summary(error)}{hint}") from None
    if not again:
        raise UsageError("the model returns no tensor")
    if not all(np.array_equal(a, again[path], equal_nan=True) for path, a in outputs[0].items()):
        return Observed(case, missing=RANDOM)
    for other in model_inputs.at_other_sizes(sets[0], declared, ranges):
        try:
            outputs.append(run(other))
            case.runs.append(other)
        except Exception:
            notes.append(f"not run at {shapes_text(other)}, which the model itself rejects")
    searched = len(case.runs)
    for choices in fresh_inputs.held_out(sets[0], declared, ranges) if input_plan.ships else ():
        for other in choices:
            with suppress(Exception):
                outputs.append(run(other))
                case.runs.append(other)
                break
    return Observed(case, outputs, notes=notes, held_out=len(case.runs) - searched)


def by_position(outputs: Sequence[np.ndarray]) -> Arrays:
    return {f"[{index}]" * (len(outputs) > 1): array for index, array in enumerate(outputs)}


def identifier(symbol: str) -> str:
    """Symbols become names in scripts."""
    return "size_" + "".join(each if each.isalnum() else "_" for each in symbol)


def has_size_one(run: Arrays, case: Case) -> bool:
    return any(
        run[name].shape[axis] == 1 for name, axes in case.symbols.items() for axis, _ in axes
    )
