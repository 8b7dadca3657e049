"""Calls that follow other calls, for a model with state."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from oracle.core.calling import output_names
from oracle.core.case import Carried
from oracle.core.model import Arrays, InputPlan
from oracle.errors import UsageError, unknown
from oracle.frameworks.probing.probe import Probe, Prober
from oracle.frameworks.probing.size_probes import SizeProbes
from oracle.frameworks.probing.value_probes import ValueProbes
from oracle.frameworks.source_model import SourceModel, Step
from oracle.generate.model_inputs import shapes_of, shapes_text

# The calls in a sequence, unless the user says. A small model gets enough to wrap a short window.
STEPS, SMALL_MODEL_STEPS = 9, 40


def count_of(plan: InputPlan, values: ValueProbes) -> int:
    return plan.steps or (SMALL_MODEL_STEPS if values.is_small else STEPS)


def carried_by(model: SourceModel, plan: InputPlan, example: Probe) -> list[Carried]:
    """The model's own pairs of an output and an input, and those that the user has named."""
    paths = [*example.outputs]
    places = {str(place): place for place in range(len(paths))}
    for names in (paths, output_names(paths, [*example.inputs]), model.output_names):
        places |= {name: place for place, name in enumerate(names) if name}
    found = {
        name: Carried(name, paths.index(path), model.kept.get(name, ""))
        for name, path in model.carries().items()
    }
    for output, name in plan.carry:
        if output not in places:
            raise UsageError(f"--carry: {unknown('output', output, places)}")
        if name not in example.inputs:
            raise UsageError(f"--carry: {unknown('input', name, example.inputs)}")
        given, taken = example.outputs[paths[places[output]]], example.inputs[name]
        if (given.dtype, given.ndim) != (taken.dtype, taken.ndim):
            raise UsageError(
                f"--carry: the output {output} is {given.dtype}{list(given.shape)}, and the input "
                f"{name} is {taken.dtype}{list(taken.shape)}"
            )
        found[name] = Carried(name, places[output])
    return [*found.values()]


def with_carried_state(
    carried: Sequence[Carried],
    prober: Prober,
    values: ValueProbes,
    sizes: SizeProbes,
    calls: Sequence[Arrays],
) -> Iterator[Step]:
    """Each step gets the source's own state, so that no rounding error is passed on.

    The example is the first step. `calls` give the other inputs of each, at the example's shapes.
    """
    last, earlier = values.example, [values.example.inputs]
    has_own = any(each.own for each in carried)
    for step, inputs in enumerate(calls[1:], 2):
        results = [*last.outputs.values()]
        state = {each.input: results[each.output] for each in carried}
        if any(array.shape != inputs[name].shape for name, array in state.items()):
            if grown := [
                x.own for x in carried if x.own and state[x.input].shape != inputs[x.input].shape
            ]:
                raise UsageError(
                    f"{grown[0]} changes its shape at step {step}: give it a fixed one"
                )
            inputs = _fitted(state, values, sizes, step)
        probe = prober.attempt(inputs | state, values.example) if inputs else None
        if probe is None and step == 2 and shapes_of(state) != shapes_of(_of(last.inputs, state)):
            raise UsageError(
                f"--carry: the model does not take its own {shapes_text(shapes_of(state))} back. "
                "Name each axis that grows with --dynamic"
            )
        if probe is None:
            # A cache is full by now, or a range has ended.
            return
        yield Step(probe.inputs, probe.outputs, step, [*earlier] if has_own else None)
        last = probe
        earlier.append(probe.inputs)


def with_hidden_state(model: SourceModel, calls: Sequence[Arrays]) -> Iterator[Step]:
    """A bound makes all the earlier calls again, so of the later steps only some are judged."""
    for count in range(1, len(calls)):
        if count < STEPS or count.bit_count() == 1 or count == len(calls) - 1:
            try:
                outputs = model.run(calls[count], calls[:count])
            except Exception:
                # A cache is full by now.
                return
            yield Step(calls[count], outputs, count + 1, calls[:count])


def _of(arrays: Arrays, names: Mapping[str, np.ndarray]) -> Arrays:
    return {name: arrays[name] for name in names}


def _fitted(state: Arrays, values: ValueProbes, sizes: SizeProbes, seed: int) -> Arrays:
    """Inputs whose sizes go with those of a state that has grown, as a mask's must. Or none."""
    shapes = sizes.shapes_with(shapes_of(state))
    probe = values.fresh(shapes, seed) if shapes else None
    return probe.inputs if probe else {}
