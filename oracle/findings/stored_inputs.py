"""The input values of a known finding's case, as its file holds them."""

import math
from typing import Literal

import msgspec
import numpy as np

from oracle.core.case import Case
from oracle.generate.values import ramp

# A larger case is built again from its parameters.
MOST_VALUES = 400


class Stored(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    dtype: str
    shape: list[int]
    # One by one, or a pattern: "ramp" is 1, 2, 3, ... 61, 1, ... from `start`; "same" repeats it.
    values: list[bool | int | float] | Literal["ramp", "same"]
    start: bool | int | float = 1
    # None for a constant.
    run: int | None = None
    symbols: list[tuple[int, str]] = []

    def array(self) -> np.ndarray:
        count = math.prod(self.shape)
        values = ramp(count, int(self.start)) if self.values == "ramp" else self.values
        values = [self.start] * count if self.values == "same" else values
        return np.array(values, self.dtype).reshape(self.shape)

    def by_name(self) -> "Stored":
        """With the name of a pattern in place of its values, if one gives exactly those."""
        if isinstance(self.values, str) or len(self.values) < 3:
            return self
        start = self.values[0]
        for name in ("ramp", "same") if 0 < start < 62 else ("same",):
            named = msgspec.structs.replace(self, values=name, start=start)
            if named.array().tobytes() == self.array().tobytes():
                return named
        return self


def stored(case: Case) -> list[Stored]:
    groups: list[tuple[int | None, dict[str, np.ndarray]]] = [
        (None, case.constants),
        *enumerate(case.runs),
    ]
    inputs = [
        Stored(
            name,
            array.dtype.name,
            list(array.shape),
            # The shortest decimal that gives the same float32 or float16 back.
            [float(str(n)) for n in array.flat]
            if array.dtype.kind == "f"
            else array.ravel().tolist(),
            run=run,
            symbols=case.symbols.get(name, []) if run == 0 else [],
        ).by_name()
        for run, arrays in groups
        for name, array in arrays.items()
    ]
    listed = sum(len(each.values) for each in inputs if isinstance(each.values, list))
    return inputs if listed <= MOST_VALUES else []
