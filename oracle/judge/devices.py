"""A device that a runtime hands nodes to, and what its specification promises of their results."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from oracle.core.placement import Placement
from oracle.core.verdict import Expected


@dataclass(frozen=True)
class Accuracy:
    """How much further off than on a CPU a function may be. A pair is for 32 and 16 bits."""

    absolute: tuple[float, float] = (0.0, 0.0)
    # In units in the last place of the result.
    ulps: tuple[float, float] = (0.0, 0.0)
    # From the size of the result, what both of those are multiplied by.
    growth: Callable[[np.ndarray], np.ndarray | float] = lambda y: 1.0
    # The largest argument for which anything is promised.
    domain: float = math.inf
    # Whether anything is promised for an argument of zero.
    takes_zero: bool = True


@dataclass(frozen=True, eq=False)
class Device:
    # Both are for sentences, such as "the GPU" and "the CPU".
    name: str
    fallback: str
    # Whether a case passes only if it ran there, and `oracle fix` tries to keep nodes there.
    required: bool = False
    # Whether it is an adapter of WebGPU, which a worker must find first.
    is_gpu: bool = False
    # By the names of ops, in lower case and without underscores.
    accuracy: Mapping[str, Accuracy] = field(default_factory=dict)
    # The largest number on which it promises a result.
    largest: float = math.inf
    # A pattern for the error of an adapter that has no such type, which says nothing of an op.
    lacks: str = ""

    def describe(self, placement: Placement) -> str:
        if not placement.fallbacks:
            return f"delegated to {self.name}" if placement.ops else "no kernel ran"
        if placement.ops:
            return f"partly delegated to {self.name}"
        return f"not delegated to {self.name}, and run by {self.fallback}"

    def widened(self, expected: Expected, placement: Placement, in_half: bool) -> Expected:
        """With the errors that the functions behind it may have. They are not propagated."""
        functions = self._functions(placement.ops)
        if not functions or expected.value.dtype.kind != "f":
            return expected
        is_half = in_half or expected.dtype == "float16"
        step, bound = float(np.finfo("float16" if is_half else "float32").eps), expected.bound
        size = np.where(np.isfinite(expected.value), np.abs(expected.value), 0)
        # A function gives about 1, which may since have been multiplied up to the size of this.
        scale = max(float(size.max(initial=0)), 1)
        with np.errstate(over="ignore"):
            for each in functions:
                error = each.absolute[is_half] * scale + each.ulps[is_half] * step * size
                bound = bound + error * each.growth(size)
        return replace(expected, bound=np.asarray(bound))

    def why_unpromised(self, arrays: Iterable[np.ndarray], placement: Placement) -> str:
        """Why a wrong result on these inputs and outputs would be no fault of the device."""
        sizes = [np.abs(each.astype("float64")) for each in arrays]
        if not placement.ops or self.largest == math.inf:
            return ""
        if not all((each <= self.largest).all() for each in sizes):
            return f"{self.name} promises no result for an infinity, a NaN or the largest numbers"
        functions = self._functions(placement.ops)
        domain = min((each.domain for each in functions), default=math.inf)
        if any((each > domain).any() for each in sizes):
            return f"{self.name} promises its sine and cosine only up to ±{domain:.3g}"
        if not all(each.takes_zero for each in functions) and not all(map(np.all, sizes)):
            return f"{self.name} promises no atan2 of a zero"
        return ""

    def _functions(self, ops: Sequence[str]) -> set[Accuracy]:
        names = (each.lower().replace("_", "") for each in ops)
        return {self.accuracy[name] for name in names if name in self.accuracy}


def _logarithm(size: np.ndarray) -> np.ndarray:
    return np.abs(np.log(np.where(size > 0, size, 1)))


# From "Accuracy of Concrete Floating Point Expressions" in https://www.w3.org/TR/WGSL/. Where a
# function inherits its accuracy from a formula, the errors of that formula's steps are added up.
_DIVISION = Accuracy(ulps=(2.5, 2.5))
_ROOT = Accuracy(ulps=(4.5, 4.5))
# 3 + 2·|x| units.
_EXP = Accuracy(ulps=(3, 3), growth=lambda y: 1 + 2 * _logarithm(y) / 3)
# A sum or a quotient of two of those, which may cancel near 0.
_OF_EXP = Accuracy((6 * 2.0**-23, 6 * 2.0**-10), (8.5, 8.5), lambda y: 1 + _logarithm(y) / 2)
_LOG = Accuracy((2.0**-21, 2.0**-7), (3, 3))
_SINE = Accuracy((2.0**-11, 2.0**-7), domain=math.pi)
_ARC = Accuracy((6.81e-5, 3.91e-3), (4096, 5))
_TANH = Accuracy((1e-5, 1e-2), (8.5, 8.5))
WGSL = {
    **dict.fromkeys(("div", "reciprocal"), _DIVISION),
    **dict.fromkeys(("sqrt", "rsqrt"), _ROOT),
    "exp": _EXP,
    **dict.fromkeys(("sinh", "cosh", "elu", "sigmoid", "logistic", "softmax"), _OF_EXP),
    **dict.fromkeys(("log", "softplus", "logsoftmax", "reducelogsumexp", "acosh", "atanh"), _LOG),
    # Its x + sqrt(x² + 1) cancels for a negative x.
    "asinh": Accuracy((2.0**-21, 2.0**-7), (3, 3), lambda y: 1 + np.exp(2 * y) / 2),
    # exp2(y · log2(x)), where the exponent has the error of a logarithm.
    "pow": Accuracy(ulps=(7, 11), growth=lambda y: 1 + _logarithm(y)),
    **dict.fromkeys(("sin", "cos"), _SINE),
    "tan": Accuracy(_SINE.absolute, (2.5, 2.5), lambda y: 2 * (1 + y), math.pi),
    # Each term of a Fourier transform is multiplied by one of those.
    **dict.fromkeys(
        ("dft", "stft"), Accuracy(_SINE.absolute, growth=lambda y: max(y.shape, default=1) ** 0.5)
    ),
    **dict.fromkeys(("asin", "acos", "atan"), _ARC),
    "atan2": Accuracy(_ARC.absolute, _ARC.ulps, takes_zero=False),
    **dict.fromkeys(("tanh", "gelu", "fastgelu"), _TANH),
}
WEBGPU = Device(
    "the GPU",
    "the CPU",
    required=True,
    is_gpu=True,
    accuracy=WGSL,
    largest=2.0**126,
    lacks="requires f16 but the device does not support it",
)
