"""Correct and faulty int8 runtimes, and faulty quantisers. A fault names an op to try it on."""

import numpy as np
from onnx import numpy_helper

from .runtime import Plain


class InFloat64(Plain):
    def rescale(self, total, multiplier):
        exact = total * np.float64(multiplier)
        return np.sign(exact) * np.floor(np.abs(exact) + 0.5)


class SingleRounding(Plain):
    """A 31-bit multiplier, and one rounding shift."""

    def rescale(self, total, multiplier):
        mantissa, exponent = np.frexp(np.float64(multiplier))
        return np.floor(np.ldexp(total * np.rint(mantissa * 2**31), exponent - 31) + 0.5)


class DoubleRounding(Plain):
    """gemmlowp's: the high half of the product is rounded, and then the shift is."""

    def rescale(self, total, multiplier):
        mantissa, exponent = np.frexp(np.float64(multiplier))
        product = np.ldexp(total * np.rint(mantissa * 2**31), np.maximum(exponent, 0) - 31)
        shifted = np.ldexp(np.floor(product + 0.5), np.minimum(exponent, 0))
        return np.sign(shifted) * np.floor(np.abs(shifted) + 0.5)


class ByReciprocal(Plain):
    def QuantizeLinear(self, x, scale, zero, **_):
        return self.store(np.floor(np.float32(x) * (np.float32(1) / scale) + 0.5), zero)


class OutputZeroPointOffByTwo(Plain):
    def layer(self, total, bias, x_scale, w_scale, y_scale, y_zero):
        moved = (int(y_zero) + np.array(2 if y_zero < 100 else -2)).astype(y_zero.dtype)
        return super().layer(total, bias, x_scale, w_scale, y_scale, moved)


class InputZeroPointOffByThree(Plain):
    def centred(self, x, zero):
        return super().centred(x, zero) - 3


class WeightZeroPointIgnored(Plain):
    def centred_weights(self, weights, zero):
        return weights.astype("int64")


class FirstChannelsScale(Plain):
    def layer(self, total, bias, x_scale, w_scale, *output):
        return super().layer(total, bias, x_scale, w_scale.flat[0], *output)


class ScalesOnWrongAxis(Plain):
    def layer(self, total, bias, x_scale, w_scale, *output):
        scales = np.resize(w_scale, total.shape[-2])[:, None]
        return super().layer(total, bias, x_scale, scales, *output)


class NoClamp(Plain):
    def store(self, steps, zero):
        return (steps + int(zero)).astype("int64").astype(zero.dtype)


class NoUpperClampInLayers(Plain):
    def layer(self, total, bias, x_scale, w_scale, y_scale, y_zero):
        steps = self.rescale(total + (0 if bias is None else bias), x_scale * w_scale / y_scale)
        least = np.iinfo(y_zero.dtype).min
        return (steps + int(y_zero)).clip(least).astype("int64").astype(y_zero.dtype)


class BiasAtOutputScale(Plain):
    def layer(self, total, bias, x_scale, w_scale, y_scale, y_zero):
        bias = None if bias is None else bias * (y_scale / (x_scale * w_scale))
        return super().layer(total, bias, x_scale, w_scale, y_scale, y_zero)


class PadsWithZero(Plain):
    def padded(self, x, pads, zero):
        return super().padded(x, pads, 0)


class SumIn16Bits(Plain):
    def layer(self, total, *others):
        return super().layer(total.clip(-(2**15), 2**15 - 1), *others)


class MultiplierOfFourBits(Plain):
    def rescale(self, total, multiplier):
        mantissa, exponent = np.frexp(multiplier)
        return super().rescale(total, np.ldexp(np.floor(mantissa * 16) / 16, exponent))


class QuantiseTruncates(Plain):
    def QuantizeLinear(self, x, scale, zero, **_):
        return self.store(np.trunc(np.float32(x) / scale), zero)


class AddUsesOneScale(Plain):
    def QLinearAdd(self, a, a_scale, a_zero, b, b_scale, *others):
        return super().QLinearAdd(a, a_scale, a_zero, b, a_scale, *others)


class MulIgnoresZeroPoint(Plain):
    def QLinearMul(self, a, a_scale, a_zero, b, b_scale, b_zero, *output):
        return super().QLinearMul(a, a_scale, a_zero, b, b_scale, 0, *output)


class ConcatCopies(Plain):
    def QLinearConcat(self, ys, yz, *given, axis):
        return np.concatenate(given[::3], axis)


class TableShiftedByTwo(Plain):
    def table(self, function, x, x_scale, x_zero, *output):
        return super().table(function, x, x_scale, int(x_zero) + 2, *output)


def _change(model, op, is_wanted, place, change):
    """Give each such node a changed copy of one of its constants."""
    constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    for number, node in enumerate(model.graph.node):
        if node.op_type == op and is_wanted(constants.get(node.input[0])):
            old = constants[node.input[place]]
            node.input[place] = f"changed_{place}_{number}"
            new = np.asarray(change(old)).astype(old.dtype)
            model.graph.initializer.append(numpy_helper.from_array(new, node.input[place]))


def _is_weight(constant):
    return constant is not None and constant.itemsize == 1


def bias_scale_doubled(model):
    def is_bias(constant):
        return constant is not None and constant.itemsize == 4

    _change(model, "DequantizeLinear", is_bias, 0, lambda stored: stored // 2)


def weight_scales_reversed(model):
    _change(model, "DequantizeLinear", _is_weight, 1, np.flip)


def weights_shifted_by_three(model):
    def shifted(stored):
        return (stored.astype(int) - 3).clip(np.iinfo(stored.dtype).min)

    _change(model, "DequantizeLinear", _is_weight, 0, shifted)


def ranges_a_tenth_short(model):
    for op in ("QuantizeLinear", "DequantizeLinear"):
        _change(model, op, lambda constant: constant is None, 1, lambda scale: scale * 0.9)


CORRECT = (Plain, InFloat64, SingleRounding, DoubleRounding, ByReciprocal)
CORRECT_OPS = ("conv2d", "linear", "bmm", "add", "mul", "cat", "sigmoid", "leaky_relu", "softmax")
FAULTY = {
    OutputZeroPointOffByTwo: "conv2d",
    InputZeroPointOffByThree: "linear",
    WeightZeroPointIgnored: "conv2d",
    FirstChannelsScale: "conv2d",
    ScalesOnWrongAxis: "linear",
    NoClamp: "add",
    NoUpperClampInLayers: "conv2d",
    BiasAtOutputScale: "conv2d",
    PadsWithZero: "conv2d",
    SumIn16Bits: "bmm",
    MultiplierOfFourBits: "mul",
    QuantiseTruncates: "sigmoid",
    AddUsesOneScale: "add",
    MulIgnoresZeroPoint: "mul",
    ConcatCopies: "cat",
    TableShiftedByTwo: "leaky_relu",
    bias_scale_doubled: "conv2d",
    weight_scales_reversed: "conv2d",
    weights_shifted_by_three: "linear",
    ranges_a_tenth_short: "mul",
}
