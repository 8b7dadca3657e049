"""Functions of floats in simpler ops, for rewrites of any framework. `f` has that framework's ops.

No side of a selection is infinite or NaN where the result is finite, since tf2onnx computes a
selection as a sum of both sides.
"""

import math
from typing import Any

# Above this, float32 cannot tell x * x + 1 from x * x.
LARGE = 4096.0
# erfc(x) * exp(x * x) in powers of 1 / (1 + x), the highest first: a least-squares fit for x >= 1.
ERFC = (0.483276982, -1.06544111, 0.489708572, 0.543951636, 0.563314327, 0.000212602266)


def polynomial(x: Any, coefficients: Any) -> Any:
    """The first coefficient is that of the highest power."""
    total = coefficients[0]
    for each in coefficients[1:]:
        total = x * total + each
    return total


def with_the_sign_of(f: Any, x: Any, size: Any) -> Any:
    return f.where(x < 0, -size, size)


def log1p(f: Any, x: Any) -> Any:
    # Near zero it is a series of atanh, since `1 + x` has lost the digits of x.
    small = f.clip(x, -0.5, 0.5)
    ratio = small / (2 + small)
    series = ratio * polynomial(ratio * ratio, [2 / n for n in range(13, 0, -2)])
    return f.where(f.abs(x) < 0.5, series, f.log(1 + x))


def expm1(f: Any, x: Any) -> Any:
    small = f.clip(x, -0.5, 0.5)
    series = small * polynomial(small, [1 / math.factorial(n) for n in range(8, 0, -1)])
    return f.where(f.abs(x) < 0.5, series, f.exp(x) - 1)


def softplus(f: Any, x: Any) -> Any:
    return f.relu(x) + log1p(f, f.exp(-f.abs(x)))


def sinh(f: Any, x: Any) -> Any:
    size = f.abs(x)
    # By its root, so that it overflows no sooner than the result.
    root, less_one = f.exp(size * 0.5), expm1(f, f.clip(size, 0.0, 20.0))
    small = (less_one + less_one / (less_one + 1)) * 0.5
    return with_the_sign_of(f, x, f.where(size < 20, small, f.abs(root * 0.5) * root))


def cosh(f: Any, x: Any) -> Any:
    root = f.exp(f.abs(x) * 0.5)
    return f.abs(root * 0.5) * root + f.exp(-f.abs(x)) * 0.5


def asinh(f: Any, x: Any) -> Any:
    size = f.abs(x)
    low = f.clip(size, 0.0, LARGE)
    small = log1p(f, low + low * low / (1 + f.sqrt(1 + low * low)))
    return with_the_sign_of(f, x, small + log_of_the_excess(f, size))


def acosh(f: Any, x: Any) -> Any:
    over = f.clip(x, -LARGE, LARGE) - 1
    return log1p(f, over + f.sqrt(over) * f.sqrt(over + 2)) + log_of_the_excess(f, x)


def log_of_the_excess(f: Any, x: Any) -> Any:
    """What asinh and acosh gain beyond `LARGE`, where they grow as a logarithm does."""
    return f.log(1 + f.relu(x * (1 / LARGE) - 1))


def atanh(f: Any, x: Any) -> Any:
    size = f.abs(x)
    return with_the_sign_of(f, x, log1p(f, 2 * size / (1 - size)) * 0.5)


def erf(f: Any, x: Any) -> Any:
    small, size = f.clip(x, -1.0, 1.0), f.clip(f.abs(x), 1.0, 10.0)
    terms = [(-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(10, -1, -1)]
    series = small * polynomial(small * small, terms) * (2 / math.sqrt(math.pi))
    tail = f.exp(-size * size) * polynomial(1 / (1 + size), ERFC)
    return f.where(f.abs(x) >= 1, with_the_sign_of(f, x, 1 - tail), series)


def atan2(f: Any, y: Any, x: Any, one: Any) -> Any:
    """The angle in the first quadrant, mirrored. `one` is that number as a tensor."""
    height, width = f.abs(y), f.abs(x)
    # Two zeros, or two infinities, have no quotient.
    is_even = (height >= width) & (height <= width)
    rise = f.where(is_even, f.sign(height), height)
    angle = f.atan(rise / f.where(is_even, one, width))
    # Only a division tells -0 from 0.
    angle = f.where(x + one / x < 0, math.pi - angle, angle)
    return f.where(y + one / y < 0, -angle, angle)


def whole_power(x: Any, exponent: int) -> Any:
    """By squaring. The exponent is above 0."""
    if exponent == 1:
        return x
    root = whole_power(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


def combined_bits(name: str, one: Any, other: Any) -> Any:
    """The op that ends `name`, on tensors of zeros and ones."""
    both = one * other
    if name.endswith("and"):
        return both
    return one + other - both - both if name.endswith("xor") else one + other - both


def bit_weights(width: int) -> list[int]:
    """What each bit of a signed integer is worth, from the lowest."""
    return [*(2**place for place in range(width - 1)), -(2 ** (width - 1))]
