"""One run of a source on some inputs, and whether its result is one that a runtime must give."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from oracle.core.model import Arrays
from oracle.frameworks.probing.reading import Reading
from oracle.frameworks.source_model import SourceModel
from oracle.generate.model_inputs import shapes_of


@dataclass
class Probe:
    inputs: Arrays
    # The source's own.
    outputs: Arrays
    # None where the graph does not hold for these inputs.
    reading: Reading | None
    # The kinds of values that it has. Empty for the user's own.
    labels: list[str] = field(default_factory=list)

    @property
    def elements(self) -> dict[str, int]:
        shapes = self.reading.shapes if self.reading else {}
        shapes = shapes | shapes_of(self.inputs) | shapes_of(self.outputs)
        return {name: int(np.prod(shape)) for name, shape in shapes.items()}


@dataclass
class Prober:
    model: SourceModel
    # Gives inputs the form in which the converted model gets them, such as their layout.
    prepare: Callable[[Arrays], Arrays]

    def run(self, inputs: Arrays) -> Probe:
        """Raises if the source does."""
        inputs = self.prepare(inputs)
        return Probe(inputs, self.model.run(inputs), self.read(inputs))

    def read(self, inputs: Arrays) -> Reading | None:
        try:
            return Reading(self.model.graph(inputs), inputs)
        except Exception:
            return None

    def attempt(self, inputs: Arrays, example: Probe | None = None) -> Probe | None:
        """None if the source refuses the inputs, or promises less for them than for `example`."""
        try:
            probe = self.run(inputs)
        except Exception:
            return None
        allowed = _oddities(example) if example else set()
        return probe if _oddities(probe) <= allowed else None


def _oddities(probe: Probe) -> set[tuple[str, str]]:
    found = set(probe.reading.oddities) if probe.reading else set()
    for path, array in probe.outputs.items():
        if array.dtype.kind in "fc" and np.isnan(array).any():
            found.add((path, "it is NaN"))
        # An infinity that is only selected, as a mask's is, has one right place.
        overflowed = probe.reading is None or probe.reading.left_the_finite
        if overflowed and array.dtype.kind in "fc" and np.isinf(array).any():
            found.add((path, "it is infinite"))
    return found
