"""Matrix products and convolutions with the ops that get fused into them, and near misses."""

from typing import Any

from oracle import Params, Spec, Tensor

from .near_misses import is_tf, outputs, pattern, permute


def attended(p: Params) -> dict[str, Tensor]:
    masks = {"mask per query": (p.length, 1), "mask per head": (2, 1, 1)}
    heads = Tensor((p.batch, 2, p.length, p.length))
    key = Tensor((1, 1, p.length, p.length)) if p.change == "shared key" else heads
    mask = Tensor(masks.get(p.change, (p.batch, 1, 1, p.length)), weight=True)
    return {"query": heads, "key": key, "value": heads, "mask": mask}


def attention(f: Any, p: Params, query: Any, key: Any, value: Any, mask: Any) -> Any:
    scores = query @ (key if p.change == "no transpose" else permute(f, key, (0, 1, 3, 2)))
    scores = (scores + mask) / 2.0 if p.change == "mask before scale" else scores / 2.0 + mask
    weights = (f.nn.softmax if is_tf(f) else f.softmax)(scores, -2 if p.change == "axis" else -1)
    return outputs(p, value @ weights if p.change == "operand order" else weights @ value, weights)


def scaled(p: Params) -> dict[str, Tensor]:
    def factors(draw: Any) -> Any:
        return draw.rng.choice([0.5, 4, 3], draw.values.shape)

    def operands(draw: Any) -> Any:
        # A divisor is kept from zero, and from a sum that cancels.
        return abs(draw.values) + 1 if p.change == "operand order" else draw.values

    sizes: dict[str, tuple[int, ...]] = {
        "scale per column": (p.width,),
        "scale per row": (p.width, 1),
    }
    sizes |= {"scale of higher rank": (1, 1, 1, 1)}
    return {
        "x": Tensor((p.batch, p.width, p.width), fill=operands),
        "other": Tensor((p.width, p.width), weight=True, fill=operands),
        "scale": Tensor(sizes.get(p.change, (1,)), weight=True, fill=factors),
    }


def scaled_matmul(f: Any, p: Params, x: Any, other: Any, scale: Any) -> Any:
    inner = x if p.scaled == "input" else x @ other
    if p.change == "operand order":
        y = scale / inner
    else:
        y = inner * scale if p.operator == "*" else inner / scale
    return outputs(p, y @ other if p.scaled == "input" else y, y if p.scaled == "input" else inner)


def biased(p: Params) -> dict[str, Tensor]:
    x = Tensor((p.batch, *[p.width] * (p.rank - 1)))
    sizes: dict[str, tuple[int, ...]] = {"bias per row": (x.shape[-2], 1), "one bias": (1,)}
    sizes |= {"bias of higher rank": (*[1] * p.rank, p.width)}
    return {
        "x": x,
        "other": Tensor((p.width, p.width), weight=True),
        "bias": Tensor(sizes.get(p.change, (p.width,)), weight=True),
    }


def matmul_add(f: Any, p: Params, x: Any, other: Any, bias: Any) -> Any:
    product = x @ other
    if p.change == "subtracted":
        return product - bias
    return outputs(p, bias - product if p.change == "operand order" else product + bias, product)


def convolved(p: Params) -> dict[str, Tensor]:
    # The output's channels, height and width are equal, so a constant fits along any of them.
    sizes: dict[str, tuple[int, ...]] = {
        "along the width": (1, 1, 3),
        "one constant": (1, 1, 1),
        "whole image": (3, 3, 3),
    }
    sizes |= {"higher rank": (2, 1, 3, 1, 1)}
    return {
        "x": Tensor((p.batch, 2, 2 + p.kernel_size, 2 + p.kernel_size)),
        "weight": Tensor((3, 2, p.kernel_size, p.kernel_size), weight=True),
        "bias": Tensor((3,), weight=True),
        "constant": Tensor(sizes.get(p.change, (3, 1, 1)), weight=True),
    }


def conv_affine(f: Any, p: Params, x: Any, weight: Any, bias: Any, constant: Any) -> Any:
    if is_tf(f):
        x, weight = f.transpose(x, (0, 2, 3, 1)), f.transpose(weight, (2, 3, 1, 0))
        y = f.nn.bias_add(f.nn.conv2d(x, weight, 1, "VALID"), bias)
        constant = f.transpose(
            constant, (0, 1, 3, 4, 2) if p.change == "higher rank" else (1, 2, 0)
        )
    else:
        y = f.nn.functional.conv2d(x, weight, bias)
    if p.change == "operand order":
        return constant - y if p.operator == "+" else constant * y
    return outputs(p, y + constant if p.operator == "+" else y * constant, y)


def error_model(p: Params) -> str:
    """The sum models suit only what adds its terms."""
    return "stable" if p.change in ("operand order", "subtracted") else "sum_of_products"


attention_pattern = Spec(
    "attention_pattern",
    **pattern(
        attention,
        (
            *("axis", "no transpose", "operand order", "shared key"),
            *("mask before scale", "mask per query", "mask per head"),
        ),
        length=range(2, 5),
    ),
    inputs=attended,
    error="stable",
)

scaled_matmul_pattern = Spec(
    "scaled_matmul_pattern",
    **pattern(
        scaled_matmul,
        ("operand order", "scale per column", "scale per row", "scale of higher rank"),
        scaled=("product", "input"),
        operator=lambda p: ("/",) if p.change == "operand order" else ("*", "/"),
        width=range(2, 5),
    ),
    inputs=scaled,
    error="stable",
)

matmul_add_pattern = Spec(
    "matmul_add_pattern",
    **pattern(
        matmul_add,
        ("operand order", "subtracted", "bias per row", "bias of higher rank", "one bias"),
        rank=(2, 3),
        width=range(2, 5),
    ),
    inputs=biased,
    error=error_model,
)

conv_affine_pattern = Spec(
    "conv_affine_pattern",
    **pattern(
        conv_affine,
        ("operand order", "along the width", "one constant", "whole image", "higher rank"),
        operator=("+", "*"),
        kernel_size=(1, 2),
    ),
    inputs=convolved,
    error=error_model,
)
