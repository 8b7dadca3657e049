"""An integer runtime for the graphs that ONNX Runtime's optimiser makes. It shares no code with the
judge: its sums come from torch. Subclasses round in other ways, or have a fault.
"""

import numpy as np
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional


class Plain:
    """Rescales in float32, and rounds half to even."""

    def __init__(self, model):
        self.graph = model.graph
        self.opsets = {each.domain: each.version for each in model.opset_import}

    def run(self, names, feeds):
        values = {x.name: numpy_helper.to_array(x) for x in self.graph.initializer} | feeds
        for node in self.graph.node:
            if kernel := getattr(self, node.op_type, None):
                attributes = {x.name: helper.get_attribute_value(x) for x in node.attribute}
                results = [kernel(*map(values.get, node.input), **attributes)]
            else:
                given = {name: values[name] for name in node.input if name}
                results = ReferenceEvaluator(node, opsets=self.opsets).run(None, given)
            values.update(zip(node.output, map(np.asarray, results), strict=True))
        return [values[name] for name in names or [each.name for each in self.graph.output]]

    def rescale(self, total, multiplier):
        return np.rint(total.astype("float32") * np.float32(multiplier))

    def store(self, steps, zero):
        limits = np.iinfo(zero.dtype)
        return (steps + int(zero)).clip(limits.min, limits.max).astype(zero.dtype)

    def centred(self, x, zero):
        return x.astype("int64") - np.asarray(zero, "int64")

    def centred_weights(self, weights, zero):
        """Output channels are last."""
        return weights.astype("int64") - zero.astype("int64")

    def padded(self, x, pads, zero):
        return np.pad(
            x, [(0, 0), (0, 0), *zip(pads[:2], pads[2:], strict=True)], constant_values=zero
        )

    def layer(self, total, bias, x_scale, w_scale, y_scale, y_zero):
        """Output channels are last."""
        total = total + (0 if bias is None else bias)
        return self.store(self.rescale(total, x_scale * w_scale / y_scale), y_zero)

    def table(self, function, x, x_scale, x_zero, y_scale, y_zero):
        return self.QuantizeLinear(function(self.centred(x, x_zero) * x_scale), y_scale, y_zero)

    def QuantizeLinear(self, x, scale, zero, **_):
        return self.store(np.rint(np.float32(x) / scale), zero)

    def DequantizeLinear(self, x, scale, zero=0, axis=1, **_):
        shape = [-1 if each == axis % x.ndim else 1 for each in range(x.ndim)] * (scale.size > 1)
        zero = np.reshape(zero, shape if np.size(zero) > 1 else ())
        return ((x.astype("int64") - zero) * scale.reshape(shape)).astype("float32")

    def QLinearConv(self, x, xs, xz, w, ws, wz, ys, yz, bias=None, **given):
        last = given.get("channels_last")
        x, pads = np.moveaxis(x, -1, 1) if last else x, given.get("pads", [0] * 4)
        if given.get("auto_pad") == b"SAME_UPPER":
            # torch exports that only with a stride of 1.
            totals = (np.array(w.shape[2:]) - 1) * given.get("dilations", 1)
            pads = [*(totals // 2), *(totals - totals // 2)]
        x = self.padded(x, pads, xz)
        w = np.moveaxis(self.centred_weights(np.moveaxis(w, 0, -1), wz), -1, 0)
        total = functional.conv2d(
            torch.tensor(self.centred(x, xz)).double(),
            torch.tensor(w).double(),
            stride=given.get("strides", 1),
            dilation=given.get("dilations", 1),
            groups=given.get("group", 1),
        )
        y = self.layer(np.moveaxis(total.long().numpy(), 1, -1), bias, xs, ws, ys, yz)
        return y if last else np.moveaxis(y, -1, 1)

    def QGemm(self, a, xs, xz, b, ws, wz, bias, ys, yz, transB=0, **_):
        total = self.centred(a, xz) @ self.centred_weights(b.T if transB else b, wz)
        return self.layer(total, bias, xs, ws, ys, yz)

    def QLinearMatMul(self, a, xs, xz, b, ws, wz, ys, yz):
        return self.QGemm(a, xs, xz, b, ws, wz, None, ys, yz)

    def QLinearAdd(self, a, a_scale, a_zero, b, b_scale, b_zero, ys, yz):
        """As gemmlowp does: both go to a common scale that is 2^20 times finer."""
        common = 2 * np.float64(max(a_scale, b_scale))
        left = self.rescale(self.centred(a, a_zero) << 20, a_scale / common)
        right = self.rescale(self.centred(b, b_zero) << 20, b_scale / common)
        return self.store(self.rescale((left + right).astype("int64"), common / 2**20 / ys), yz)

    def QLinearMul(self, a, a_scale, a_zero, b, b_scale, b_zero, ys, yz):
        total = self.centred(a, a_zero) * self.centred(b, b_zero)
        return self.store(self.rescale(total, a_scale * b_scale / ys), yz)

    def QLinearConcat(self, ys, yz, *given, axis):
        parts = zip(given[::3], given[1::3], given[2::3], strict=True)
        steps = [self.rescale(self.centred(x, zero), scale / ys) for x, scale, zero in parts]
        return self.store(np.concatenate(steps, axis), yz)

    def QLinearSigmoid(self, *given):
        return self.table(lambda x: torch.tensor(x).sigmoid().numpy(), *given)

    def QLinearLeakyRelu(self, *given, alpha):
        return self.table(lambda x: np.where(x < 0, alpha * x, x), *given)

    def QLinearSoftmax(self, *given, axis, opset):
        return self.table(lambda x: torch.tensor(x).softmax(axis).numpy(), *given)

    def QLinearGlobalAveragePool(self, x, xs, xz, ys, yz, channels_last=0):
        axes = (1, 2) if channels_last else (2, 3)
        total = self.centred(x, xz).sum(axes, keepdims=True)
        return self.store(self.rescale(total, xs / ys * total.size / x.size), yz)
