"""The shapes that a model's inputs can have: which sizes are free, and which follow from others."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple

from oracle.core.model import Declared
from oracle.errors import UsageError
from oracle.generate.size_expressions import evaluate

# By input.
Shapes = dict[str, tuple[int, ...]]
# By free symbol.
Sizes = dict[str, int]
# An input, and one of its axes.
Axis = tuple[str, int]


class Guard(NamedTuple):
    """A condition on sizes that held when the model was exported, and that the graph relies on."""

    # Such as "x.shape[2] % 16 != 0".
    text: str
    # The model's own line, if the guard is a branch of it. Empty if an op's shape rule made it.
    line: str = ""

    @property
    def axes(self) -> list[Axis]:
        return [(name, int(axis)) for name, axis in re.findall(r"(\w+)\.shape\[(\d+)]", self.text)]

    def fails_at(self, shapes: Shapes) -> bool:
        inputs = {name: SimpleNamespace(shape=shape) for name, shape in shapes.items()}
        return evaluate(self.text, inputs) is False


class SizeSpace:
    def __init__(
        self,
        declared: Mapping[str, Declared],
        example: Shapes,
        ranges: Mapping[str, tuple[int, int]],
        masks: Collection[str] = (),
        apart: Collection[Axis] = (),
    ) -> None:
        """`ranges` are by declared symbol. The axes in `apart` are free, whatever is declared."""
        self._example = example
        texts = {
            (name, axis): size
            for name, each in declared.items()
            for axis, size in enumerate(each.shape)
            if isinstance(size, str)
        }
        self._ranges = {axis: ranges[text] for axis, text in texts.items() if text in ranges}
        for axis, (least, most) in self._ranges.items():
            if not least <= (size := self._size(axis)) <= most:
                raise UsageError(f"dynamic: the inputs have size {size}, outside {least}..{most}")
        texts |= {axis: f"{axis[0]}_axis{axis[1]}" for axis in apart if axis in texts}
        # Each dynamic axis -> the free symbols that it is the sum of, or else its formula.
        self._sums: dict[Axis, list[str]] = {}
        self._formulas: dict[Axis, str] = {}
        plain = {text: self._size(axis) for axis, text in texts.items() if text.isidentifier()}
        for axis, text in texts.items():
            if text not in plain and evaluate(text, plain) == self._size(axis):
                self._formulas[axis] = text
            else:
                self._sums[axis] = [text]
        self._tie(masks)
        self.example: Sizes = {
            symbols[0]: self._size(axis) for axis, symbols in self._sums.items() if not symbols[1:]
        }

    def shapes(self, sizes: Sizes) -> Shapes | None:
        """None if a size is negative, or outside its range."""
        found = {axis: sum(sizes[each] for each in parts) for axis, parts in self._sums.items()}
        found |= {axis: evaluate(text, sizes) for axis, text in self._formulas.items()}
        for axis, size in found.items():
            least, most = self._ranges.get(axis, (0, size))
            if not isinstance(size, int) or not least <= size <= most:
                return None
        return {
            name: tuple(found.get((name, axis), size) for axis, size in enumerate(shape))
            for name, shape in self._example.items()
        }

    def axes_of(self, symbol: str) -> list[Axis]:
        return [axis for axis, parts in self._sums.items() if parts == [symbol]]

    def range_of(self, symbol: str) -> tuple[int, int] | None:
        """The user's, if there is one."""
        given = [self._ranges[axis] for axis in self.axes_of(symbol) if axis in self._ranges]
        return (max(x[0] for x in given), min(x[1] for x in given)) if given else None

    def _size(self, axis: Axis) -> int:
        return self._example[axis[0]][axis[1]]

    def _tie(self, masks: Collection[str]) -> None:
        """A mask has no sizes of its own. Many models pad or cut one that does not fit."""
        data = [axis for axis in self._sums if axis[0] not in masks]
        used = {self._sums[axis][0] for axis in data}
        used.update(re.findall(r"\w+", " ".join(self._formulas.values())))
        for axis, (own,) in [*self._sums.items()]:
            if own not in used and (followed := self._followed(axis, data)):
                self._sums[axis] = [self._sums[each][0] for each in followed]

    def _followed(self, axis: Axis, data: Sequence[Axis]) -> Sequence[Axis]:
        """The axes of the data whose sizes add up to that of a mask's axis, as a cache's does."""
        size, is_first = self._size(axis), axis[1] == 0
        # A batch follows a batch, and a length follows a length.
        alike = [each for each in data if (each[1] == 0) == is_first] or data
        equal = [each for each in [*alike, *data] if self._size(each) == size]
        is_last = not is_first and axis[1] == len(self._example[axis[0]]) - 1
        for one, other in itertools.combinations(alike, 2) if is_last else ():
            if one[0] != other[0] and self._size(one) + self._size(other) == size:
                return one, other
        return sorted(equal, key=lambda each: each[1] != axis[1])[:1]
