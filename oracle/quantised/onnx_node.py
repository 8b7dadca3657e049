"""One ONNX node, with the values that its inputs had: what each op's reader starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from oracle.judge.quanta import Arithmetic
from oracle.quantised.graph import Array, Compute, Operand, QuantisedNode, along
from oracle.quantised.windows import Window, extents, same_pads


@dataclass
class OnnxNode:
    proto: Any
    values: dict[str, Array]
    opsets: Mapping[str, int]
    name: str = field(init=False)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        from onnx.helper import get_attribute_value

        found = {each.name: get_attribute_value(each) for each in self.proto.attribute}
        return {name: v.decode() if isinstance(v, bytes) else v for name, v in found.items()}

    @property
    def results(self) -> list[int]:
        return [place for place, name in enumerate(self.proto.output) if name]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def has(self, place: int) -> bool:
        return place < len(self.proto.input) and bool(self.proto.input[place])

    def value(self, place: int, default: Any = None) -> Any:
        return self.values[self.proto.input[place]] if self.has(place) else default

    def operand(self, place: int, scale: Any = None, zero: Any = 0, axis: int = 0) -> Operand:
        return self._operand(self.proto.input[place], scale, zero, axis)

    def operands(self, *places: int) -> list[Operand]:
        return [self.operand(place) for place in places if self.has(place)]

    def scaled(self, place: int, axis: int = 0) -> Operand:
        """An input that its scale and its zero point follow."""
        return self.operand(place, self.value(place + 1), self.value(place + 2, 0), axis)

    def result(self, place: int = 0, scale: Any = None, zero: Any = 0, axis: int = 0) -> Operand:
        return self._operand(self.proto.output[place], scale, zero, axis)

    def scaled_result(self, scale_at: int, axis: int = 0) -> Operand:
        return self.result(0, self.value(scale_at), self.value(scale_at + 1, 0), axis)

    def node(
        self,
        arithmetic: Arithmetic,
        compute: Compute,
        inputs: list[Operand] | None = None,
        output: Operand | None = None,
    ) -> QuantisedNode:
        """By default, of the first input, with no scale on either side."""
        inputs, output = inputs or [self.operand(0)], output or self.result()
        return QuantisedNode(self.name, self.proto.op_type, arithmetic, compute, inputs, output)

    @property
    def is_channels_last(self) -> bool:
        return bool(self.get("channels_last")) or self.proto.op_type == "NhwcMaxPool"

    def channels_last(self, compute: Compute) -> Compute:
        """`compute` has channels last, in its first input and its result."""
        if self.is_channels_last:
            return compute
        return lambda x, *more: np.moveaxis(compute(np.moveaxis(x, 1, -1), *more), -1, 1)

    def window(self, kernel: Any) -> Window:
        rank, shape = len(kernel), self.value(0).shape
        strides, dilations = self.get("strides", [1] * rank), self.get("dilations", [1] * rank)
        flat, mode = self.get("pads", [0] * 2 * rank), self.get("auto_pad", "NOTSET")
        pads = [*zip(flat[:rank], flat[rank:], strict=True)]
        if mode.startswith("SAME"):
            sizes = shape[1:-1] if self.is_channels_last else shape[2:]
            pads = same_pads(sizes, extents(kernel, dilations), strides)
            pads = [(after, before) for before, after in pads] if mode == "SAME_LOWER" else pads
        return Window(kernel, strides, dilations, pads, bool(self.get("ceil_mode")))

    def evaluator(self, *places: int, output: int = 0) -> Compute:
        """ONNX's own evaluator, as a function of those of these inputs that the node has."""
        from onnx.reference import ReferenceEvaluator

        from oracle.onnx_reference.kernels import KERNELS

        names = [self.proto.input[place] for place in places if self.has(place)]
        fixed = {name: self.values[name] for name in self.proto.input if name}

        @cache
        def evaluator() -> Any:
            return ReferenceEvaluator(self.proto, opsets=dict(self.opsets), new_ops=KERNELS)

        def compute(*arrays: Array) -> Array:
            given = {x: _as_read(array, fixed[x]) for x, array in zip(names, arrays, strict=True)}
            return evaluator().run(None, fixed | given)[output]

        return compute

    def _operand(self, name: str, scale: Any, zero: Any, axis: int) -> Operand:
        array = self.values[name]
        if scale is None:
            return Operand(name, array.dtype)
        if array.dtype.kind not in "iu":
            raise NotImplementedError
        if size := self.get("block_size"):
            places = np.arange(array.shape[axis]) // size
            scale, zero = (np.take(x, places, axis) if np.ndim(x) else x for x in (scale, zero))
            return Operand(name, array.dtype, np.float32(scale), np.float32(zero), in_blocks=True)
        if np.ndim(scale) > 1:
            return Operand(name, array.dtype, np.asarray(scale, float), np.asarray(zero, float))
        rank = array.ndim
        return Operand(name, array.dtype, along(scale, axis, rank), along(zero, axis, rank))


def _as_read(array: Array, recorded: Array) -> Array:
    """Indices and conditions travel as floats, and an op takes only their own type."""
    is_exact = recorded.dtype.kind == "b" or (recorded.dtype.kind in "iu" and recorded.itemsize > 2)
    return np.rint(array).astype(recorded.dtype) if is_exact else array
