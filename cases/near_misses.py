"""What the patterns share. Each is written once, as an optimiser expects it, for both frameworks.

Its parameter `change` names the one thing in which a case differs from that exact form.
"""

from typing import Any

from oracle import Params

from .strategies import Fields


def pattern(function: Any, changes: tuple[str, ...], **options: Any) -> Fields:
    """Every pattern has the change `output`: one of its intermediates is an output too."""
    params = {"batch": (2, 1, 3), "change": (None, *changes, "output"), **options}
    return {"params": params, "torch": function, "tf": function}


def outputs(p: Params, result: Any, intermediate: Any) -> Any:
    return (result, intermediate) if p.change == "output" else result


def is_tf(framework: Any) -> bool:
    return framework.__name__ == "tensorflow"


def mean(framework: Any, x: Any, axis: int, keep: bool) -> Any:
    return (framework.reduce_mean if is_tf(framework) else framework.mean)(x, axis, keepdims=keep)


def permute(framework: Any, x: Any, order: tuple[int, ...]) -> Any:
    return framework.transpose(x, order) if is_tf(framework) else x.permute(order)


def cast(framework: Any, x: Any, dtype: Any) -> Any:
    return framework.cast(x, dtype) if is_tf(framework) else x.to(dtype)
