"""Distances between rows, and sums of the rows of a table."""

from typing import Any

from oracle import Params, Spec, Tensor, given

from .strategies import indices


def bags(p: Params) -> dict[str, Tensor | None]:
    def starts(draw: Any) -> Any:
        # Equal offsets make an empty bag.
        return [0, *sorted(draw.rng.integers(0, p.batch, 2)), p.batch][: draw.values.size]

    sizes = (p.batch,) if p.offsets else (p.batch, 4)
    offsets = Tensor((3 + bool(p.include_last_offset),), "int64", fill=starts)
    return {
        "weight": Tensor((5, p.width), weight=True),
        "x": Tensor(sizes, "int64", fill=indices(0, 5)),
        "offsets": offsets if p.offsets else None,
        "scales": Tensor(sizes) if p.per_sample_weights else None,
    }


def cdist_numpy(np: Any, p: Params, x: Any, other: Any) -> Any:
    x, other = x[..., None, :], other[..., None, :, :]
    if p.p is not None:
        return np.linalg.norm(x - other, p.p, axis=-1)
    # torch itself expands the square for larger inputs, so its error follows the raw values.
    squares = (x - other) ** 2 + p.jitter[1] * (x * x + other * other)
    return np.sqrt(np.maximum(squares.sum(-1), 0))


ORDERS = (None, 1.0, 3.0, float("inf"))

cdist = Spec(
    "cdist",
    params={"p": ORDERS, "shared": (False, True), "rows": range(1, 5), "width": range(1, 6)},
    inputs=lambda p: {
        "x": Tensor((p.batch, p.rows, p.width)),
        "other": Tensor((3, p.width) if p.shared else (p.batch, 3, p.width), weight=True),
    },
    dynamic=("rows",),
    torch=lambda torch, p, x, other: torch.cdist(x, other, **given(p=p.p)),
    numpy=cdist_numpy,
    error=lambda p: "norm" if p.p else "normalization",
)

pdist = Spec(
    "pdist",
    params={"batch": (2, 3, 1), "p": ORDERS, "rows": range(2, 6)},
    inputs=lambda p: {"x": Tensor((p.rows, p.batch))},
    torch=lambda torch, p, x: torch.pdist(x, **given(p=p.p)),
    error="norm",
)

embedding_bag = Spec(
    "embedding_bag",
    params={
        "batch": (1, 2, 3, 6),
        "mode": ("sum", "mean", "max"),
        "offsets": (False, True),
        "include_last_offset": lambda p: (None, True) if p.offsets else (None,),
        "per_sample_weights": lambda p: (False, True) if p.mode == "sum" else (False,),
        "padding_idx": (None, 0),
        "width": range(1, 4),
    },
    inputs=bags,
    torch=lambda torch, p, weight, x, offsets=None, scales=None: torch.nn.functional.embedding_bag(
        x,
        weight,
        offsets,
        mode=p.mode,
        per_sample_weights=scales,
        **given(include_last_offset=p.include_last_offset, padding_idx=p.padding_idx),
    ),
    error=lambda p: {"sum": "sum_of_products", "mean": "average", "max": "exact"}[p.mode],
)
