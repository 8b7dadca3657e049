"""In-place ops, on a tensor and through its views. No call writes to a model's input."""

from typing import Any

from oracle import Params, Spec, Tensor


def view_of(x: Any, kind: str) -> Any:
    if kind == "select":
        return x[0]
    if kind == "slice":
        return x[:, 1:3]
    if kind == "narrow":
        return x.narrow(1, 0, 1)
    if kind == "transpose":
        return x.transpose(0, 1)
    if kind == "flatten":
        return x.view(-1)
    return x.chunk(2, 1)[1] if kind == "chunk" else x.unsqueeze(0)


def view_write_torch(torch: Any, p: Params, x: Any) -> Any:
    base = x * 2 if p.base == "computed" else torch.zeros(x.shape, dtype=x.dtype)
    view = view_of(base, p.view)
    target, source = (view, view_of(x, p.view)) if p.written == "view" else (base, x)
    if p.write == "setitem":
        target[..., 0] = -1.0
    elif p.write == "copy_":
        target.copy_(source)
    else:
        getattr(target, p.write)(10)
    # The one that was not written to must show the change too.
    return base + x if p.written == "view" else view + view_of(x, p.view)


def in_place_torch(torch: Any, p: Params, x: Any, other: Any) -> Any:
    y = x + other
    earlier = y * 2
    if p.method in ("add_", "sub_", "mul_", "copy_"):
        result = getattr(y, p.method)(other)
    elif p.method in ("div_", "clamp_", "fill_"):
        result = getattr(y, p.method)(2)
    elif p.method == "masked_fill_":
        result = y.masked_fill_(other > 0, 2)
    else:
        result = getattr(y, p.method)()
    return earlier, result if p.read == "result" else y


view_write = Spec(
    "view_write",
    params={
        "batch": (1, 2, 3),
        "view": ("select", "slice", "narrow", "transpose", "flatten", "chunk", "unsqueeze"),
        "write": ("add_", "copy_", "fill_", "setitem"),
        "written": ("view", "base"),
        "base": ("computed", "zeros"),
        "width": range(2, 5),
    },
    inputs=lambda p: {"x": Tensor((p.batch, 4, p.width))},
    torch=view_write_torch,
    error="stable",
)

in_place = Spec(
    "in_place",
    params={
        "batch": (1, 2, 3),
        "method": (
            *("add_", "sub_", "mul_", "div_", "copy_", "fill_", "zero_"),
            *("masked_fill_", "clamp_", "relu_", "neg_", "tril_"),
        ),
        # What the method returns, or the tensor that it was called on.
        "read": ("tensor", "result"),
        "width": range(1, 5),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.width)), "other": Tensor((p.width,), weight=True)},
    torch=in_place_torch,
    error="formula",
)
