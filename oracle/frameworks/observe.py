"""Choose what a model is run on, and record what the source itself gives."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from oracle.core.calling import output_names
from oracle.core.case import Case, laid_out, layout_of
from oracle.core.model import Arrays, Constants, Declared, InputPlan, Observed
from oracle.errors import UsageError
from oracle.frameworks import interface, sequences
from oracle.frameworks.probing.file_constants import unread_change
from oracle.frameworks.probing.first_inputs import first_inputs
from oracle.frameworks.probing.probe import Probe, Prober
from oracle.frameworks.probing.size_probes import SizeProbes
from oracle.frameworks.probing.threshold_probes import at_thresholds, unrun_branch
from oracle.frameworks.probing.value_probes import ValueProbes
from oracle.frameworks.source_model import (
    BFLOAT16,
    RANDOM,
    NoReference,
    SourceModel,
    Step,
    Writes,
    identifier,
)
from oracle.generate import model_inputs
from oracle.generate.model_inputs import shapes_of
from oracle.judge.exceptions import summary

# For the runs that are held out of any search: by how many steps each size moves.
HELD_OUT_STEPS = (3, 6)
# How many calls are watched for what they write.
WATCHED_CALLS = 6
# A longer table is taken for a vocabulary.
LONGEST_POSITIONS = 2**13


class Observation:
    """A model's runs: at first on the user's inputs, and then on the probes too."""

    def __init__(
        self, model: SourceModel, declared: Mapping[str, Declared], plan: InputPlan
    ) -> None:
        _check_dtypes(declared)
        self.model, self._declared, self._plan = model, declared, plan
        ranges = model_inputs.size_ranges(plan.dynamic, declared)
        sets = [model_inputs.checked(each, declared) for each in plan.inputs]
        case = _empty_case(declared, model.ranges() | ranges)
        for arrays in (model.example() or {}, *sets[:1]):
            case.layouts |= {name: order for name, x in arrays.items() if (order := layout_of(x))}
        self.observed, self._prober = Observed(case), Prober(model, self._prepared)
        case.runs = [*map(self._prepared, sets or [first_inputs(self._prober, declared, ranges)])]
        # Empty if the model has no right outputs, and once the probes have been added.
        self._given = self._run_given()
        for run, each in enumerate(self._given):
            case.runs[run] = each.inputs
            self.observed.outputs.append(each.outputs)
            self.observed.labels.append(model.example_label)
            case.output_names = output_names([*each.outputs], [*each.inputs])
        if self._given:
            case.carried = sequences.carried_by(model, plan, self._given[0])
            model.annotate(case, [*self._given[0].outputs])

    def with_probes(self) -> Observed:
        given, self._given, plan = self._given, [], self._plan
        if given:
            values = ValueProbes(self._prober, given[0], plan.probes == "sizes")
            # A step has a state of its own.
            stepper = Prober(self.model, self._laid_out)
            _add_probes(self.observed, values, self._declared, plan, given, stepper)
        return self.observed

    def _prepared(self, inputs: Arrays) -> Arrays:
        """Only a sequence can bring a model's own state anywhere but to its first value."""
        return self._laid_out({**inputs, **self.model.first_state})

    def _laid_out(self, inputs: Arrays) -> Arrays:
        converted, layouts = self._plan.converted, self.observed.case.layouts
        inputs = interface.as_pixels_allow(inputs, converted) if converted else inputs
        return {name: laid_out(x, layouts.get(name, ())) for name, x in inputs.items()}

    def _run_given(self) -> list[Probe]:
        runs = self.observed.case.runs
        try:
            given, again = [*map(self._prober.run, runs)], self.model.run(runs[0])
        except NoReference as error:
            self.observed.missing = str(error)
            return []
        except UsageError:
            raise
        except Exception as error:
            hint = (
                "" if self._plan.inputs else ". They were generated: pass real ones with --inputs"
            )
            raise UsageError(f"the model fails on its inputs: {summary(error)}{hint}") from None
        if not again:
            raise UsageError("the model returns no tensor")
        first = given[0].outputs.items()
        if not all(np.array_equal(x, again[path], equal_nan=True) for path, x in first):
            self.observed.missing = f"{RANDOM}. If it writes to a parameter, make that a buffer"
            return []
        return given


def _add_probes(
    observed: Observed,
    values: ValueProbes,
    declared: Mapping[str, Declared],
    plan: InputPlan,
    given: Sequence[Probe],
    stepper: Prober,
) -> None:
    sizes = SizeProbes(values, declared, model_inputs.size_ranges(plan.dynamic, declared))
    converted = plan.converted.constants if plan.converted else Constants()
    # A file may decide something at a number that its source does not have.
    numbers = {each for each in converted.numbers if 3 < abs(each) < 2**24}
    for each in values.inputs.values():
        each.role.marks |= numbers
    # A table of positions may be shorter in the file than in its source.
    ends = [len(each) for each in converted.tables if 3 < len(each) < LONGEST_POSITIONS]
    sizes.run([*(int(abs(each)) for each in numbers), *ends], converted.bounds)
    found, held_out = [*sizes.found], []
    model = values.prober.model
    if plan.probes == "all":
        found += [
            *(values.of_each_kind() if model.takes_any_values else ()),
            *values.with_little_unmasked(),
            *values.across_tables(converted),
        ]
        found += at_thresholds(values, [*given, *found])
        for kind, moves in enumerate(HELD_OUT_STEPS):
            shapes = sizes.shapes_after(moves)
            probe = values.fresh(shapes, 1000, kind) or values.fresh(shapes, 1000)
            held_out += [probe] if probe else []
    for probe in found:
        _add(observed, probe.inputs, probe.outputs, ", ".join(probe.labels))
    steps = _steps(observed, [*given, *found], values, sizes, stepper, plan)
    in_sequence = _add_steps(observed, steps)
    for probe in held_out:
        observed.held_out.append(len(observed.case.runs))
        _add(observed, probe.inputs, probe.outputs, ", ".join(probe.labels))
    for guard in filter(lambda each: each.line, sizes.crossed):
        runs = enumerate(map(shapes_of, observed.case.runs))
        taken = observed.branches.setdefault(guard.line, [])
        taken += [run for run, shapes in runs if guard.fails_at(shapes)]
    every = [*given, *found, *held_out]
    unrun = unrun_branch(every) or (unread_change(every, converted) if plan.probes == "all" else "")
    observed.unprovable = observed.unprovable or sizes.unprovable or unrun
    observed.tried = _tried(observed, [*found, *held_out], len(sizes.crossed), bool(plan.inputs))
    observed.tried += in_sequence


def _add(observed: Observed, inputs: Arrays, outputs: Arrays, label: str) -> None:
    observed.probes.append(len(observed.case.runs))
    observed.case.runs.append(inputs)
    observed.outputs.append(outputs)
    observed.labels.append(label)


def _steps(
    observed: Observed,
    probes: Sequence[Probe],
    values: ValueProbes,
    sizes: SizeProbes,
    stepper: Prober,
    plan: InputPlan,
) -> Iterable[Step]:
    """Empty for a model with no state."""
    model, shapes, carried = stepper.model, shapes_of(values.example.inputs), observed.case.carried
    alike = [each.inputs for each in probes if shapes_of(each.inputs) == shapes]
    # The first probes are the mildest.
    calls = [alike[place % min(len(alike), 3)] for place in range(sequences.count_of(plan, values))]
    if _note_writes(observed, model, alike, values.example):
        return sequences.with_hidden_state(model, calls)
    if model.kept and not plan.ships:
        # The user's own conversion would not pass it in and out.
        observed.state = ", ".join(model.kept.values())
    if (own := model.steps(plan.steps)) is not None:
        return own
    return sequences.with_carried_state(carried, stepper, values, sizes, calls) if carried else ()


def _add_steps(observed: Observed, steps: Iterable[Step]) -> str:
    """Returns what they cover, for the end of the line on what was tried."""
    case, covered = observed.case, dict[str, int]()
    for step in steps:
        if step.earlier is not None:
            places = {id(run): place for place, run in reversed([*enumerate(case.runs)])}
            case.history[len(case.runs)] = [places[id(each)] for each in step.earlier]
        # A sequence that is first seen at its second step has the example as its first.
        observed.steps += [0] if step.number > 1 and not covered else []
        observed.steps.append(len(case.runs))
        _add(observed, step.inputs, step.outputs, f"step {step.number} of {step.sequence}")
        covered[step.sequence] = step.number
    return "".join(f"; {name} of {count} calls" for name, count in covered.items())


def _note_writes(
    observed: Observed, model: SourceModel, alike: Sequence[Arrays], example: Probe
) -> bool:
    """Whether it has state that a runtime could keep, and no other. `alike` have one shape."""
    # A running peak moves only on a large input.
    loudest = max(
        alike, key=lambda run: max(np.nanmax(np.abs(x * 1.0), initial=0) for x in run.values())
    )
    writes = model.writes([loudest, *alike[: WATCHED_CALLS - 1]])
    if not any(writes) and example.reading and (written := example.reading.written):
        # No call has changed them, but the graph shows that one may.
        inputs = sorted(written & example.inputs.keys())
        writes = Writes(buffers=sorted(written.difference(inputs)), inputs=inputs)
    if lost := [*(f"its input {x}" for x in writes.inputs), *(f"`{x}`" for x in writes.attributes)]:
        observed.unprovable = (
            f"the model writes to {', '.join(lost)}, which a converted file does not: "
            "keep that state in a buffer or in a tensor that is an input, which `oracle fix` ships"
        )
    observed.state = ", ".join(writes.buffers)
    return bool(writes.buffers and not lost)


def _tried(observed: Observed, probes: Sequence[Probe], guards: int, is_own: bool) -> str:
    """One line for the verdict."""
    case, given = observed.case, len(observed.case.runs) - len(observed.probes)
    start = f"your {given} inputs" if given > 1 else "your input" if is_own else "a generated input"
    parts = [", ".join(dict.fromkeys(label for each in probes for label in each.labels))]
    spans: dict[tuple[int, ...], str] = {}
    for name, axes in case.symbols.items():
        for axis, _ in axes:
            sizes = tuple(run[name].shape[axis] for run in case.runs)
            span = f"{len({*sizes})} sizes from {min(sizes)} to {max(sizes)}"
            span = span if len({*sizes}) > 1 else f"only the size {sizes[0]}"
            spans.setdefault(sizes, f"{span} on axis {axis} of {name}")
    parts.append(", ".join(spans.values()) or "no other size")
    if guards:
        parts.append(f"both sides of {guards} guard{'s' if guards > 1 else ''}")
    return f"{start} and {len(case.runs) - given} more: {'; '.join(filter(None, parts))}"


def _check_dtypes(declared: Mapping[str, Declared]) -> None:
    for name, each in declared.items():
        if each.dtype == "bfloat16":
            raise UsageError(BFLOAT16)
        if not each.dtype.startswith(("float", "int", "uint", "bool")):
            raise UsageError(f"the input {name!r} is {each.dtype}: only real numbers can be fed")


def _empty_case(declared: Mapping[str, Declared], ranges: Mapping[str, tuple[int, int]]) -> Case:
    fixed = {symbol for symbol, (least, most) in ranges.items() if least == most}
    symbols = {
        name: [
            (axis, identifier(size))
            for axis, size in enumerate(each.shape)
            if isinstance(size, str) and size not in fixed
        ]
        for name, each in declared.items()
    }
    return Case(
        {},
        {},
        [],
        {name: axes for name, axes in symbols.items() if axes},
        {identifier(symbol): ends for symbol, ends in ranges.items() if symbol not in fixed},
    )
