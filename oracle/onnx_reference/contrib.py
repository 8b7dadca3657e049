"""The fused ops of the domain `com.microsoft`, by their published definitions.

An option that is not defined here raises, so its model is not verified.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

Array = np.ndarray


class MicrosoftOp(OpRun):
    op_domain = "com.microsoft"


def refuse(**options: Any) -> None:
    if used := [name for name, each in options.items() if each is not None and np.any(each)]:
        raise NotImplementedError(f"its option {used[0]} is not defined here")


def padded(inputs: Sequence[Any], count: int) -> list[Any]:
    """With None for each of the last ones that is left out."""
    return [*inputs, *[None] * count][:count]


def gelu(x: Array) -> Array:
    return (x * (1 + np.vectorize(math.erf, [float])(x / math.sqrt(2))) / 2).astype(x.dtype)


def plus(x: Array, other: Array | None) -> Array:
    return x if other is None else x + other


def activated(x: Array, name: str, alpha: float, beta: float) -> Array:
    results = {
        "Relu": lambda: np.maximum(x, 0),
        "LeakyRelu": lambda: np.where(x < 0, alpha * x, x),
        "Clip": lambda: np.clip(x, alpha, beta),
        "HardSigmoid": lambda: np.clip(alpha * x + beta, 0, 1),
        "Sigmoid": lambda: 1 / (1 + np.exp(-x)),
        "Tanh": lambda: np.tanh(x),
    }
    return results[name]().astype(x.dtype)


def standard(op: str, *inputs: Array | None, **attributes: Any) -> Array:
    named = {f"x{place}": each for place, each in enumerate(inputs) if each is not None}
    return ReferenceEvaluator(helper.make_node(op, [*named], ["y"], **attributes)).run(None, named)[
        0
    ]


def normalised(x: Array, scale: Array, epsilon: float, centres: bool, axis: int = -1) -> Array:
    axes = tuple(range(axis % x.ndim, x.ndim))
    wide = x.astype(np.promote_types(x.dtype, "float32"))
    wide = wide - wide.mean(axes, keepdims=True) if centres else wide
    return (wide / np.sqrt((wide**2).mean(axes, keepdims=True) + epsilon) * scale).astype(x.dtype)


class Gelu(MicrosoftOp):
    # The evaluator adds the defaults of the standard's op of the same name.
    def _run(self, x: Array, **standard_defaults: Any) -> tuple[Array]:
        return (gelu(x),)


class BiasGelu(MicrosoftOp):
    def _run(self, x: Array, bias: Array) -> tuple[Array]:
        return (gelu(x + bias),)


class FastGelu(MicrosoftOp):
    def _run(self, x: Array, bias: Any = None) -> tuple[Array]:
        x = plus(x, bias)
        return (x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,)


class QuickGelu(MicrosoftOp):
    def _run(self, x: Array, alpha: float = 1.702) -> tuple[Array]:
        return (x / (1 + np.exp(-float(alpha) * x)),)


class FusedMatMul(MicrosoftOp):
    def _run(self, a: Array, b: Array, alpha: float = 1, **flags: int) -> tuple[Array]:
        def arranged(x: Array, name: str) -> Array:
            x = np.moveaxis(x, 0, -2) if flags.get(f"transBatch{name}") else x
            return x.swapaxes(-1, -2) if flags.get(f"trans{name}") and x.ndim > 1 else x

        return (float(alpha) * (arranged(a, "A") @ arranged(b, "B")),)


class FusedGemm(MicrosoftOp):
    def _run(self, *inputs: Array, activation: str, **given: Any) -> tuple[Array]:
        alpha, beta = (given.pop(f"activation_{name}", 0) for name in ("alpha", "beta"))
        return (activated(standard("Gemm", *inputs, **given), activation, alpha, beta),)


class FusedConv(MicrosoftOp):
    def _run(self, *inputs: Array, activation: str, **given: Any) -> tuple[Array]:
        alpha, beta = padded(given.pop("activation_params", ()), 2)
        y = sum(inputs[3:], standard("Conv", *inputs[:3], **given))
        return (activated(y, activation, alpha, beta),)


class SimplifiedLayerNormalization(OpRun):
    """ONNX Runtime defines it in the standard's own domain."""

    def _run(
        self, x: Array, scale: Array, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
    ) -> tuple[Array]:
        return (normalised(x, scale, epsilon, False, axis),)


class SkipLayerNormalization(MicrosoftOp):
    centres = True

    def _run(self, x: Array, skip: Array, scale: Array, *more: Any, epsilon: float = 1e-12) -> Any:
        refuse(statistics=any(self.output[1:3]))
        shift, bias = padded(more if self.centres else [None, *more], 2)
        total = plus(x + skip, bias)
        y = plus(normalised(total, scale, epsilon, self.centres), shift)
        return (y, total, total, total)[: len(self.output)]


class SkipSimplifiedLayerNormalization(SkipLayerNormalization):
    centres = False


class EmbedLayerNormalization(MicrosoftOp):
    def _run(self, *inputs: Any, epsilon: float = 1e-12, mask_index_type: int = 1) -> Any:
        ids, segments, words, places, kinds, scale, shift, mask, at = padded(inputs, 9)
        total = words[ids] + places[np.arange(ids.shape[1]) if at is None else at]
        total = total if segments is None else total + kinds[segments]
        lengths = np.zeros(len(ids)) if mask is None else (mask == 1).sum(1)
        y = normalised(total, scale, epsilon, True) + shift
        return (y, lengths.astype("int32"), total)[: len(self.output)]
