"""Ops that move elements and compute nothing."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .strategies import (
    EVERY,
    Fields,
    along,
    changed,
    is_float,
    resized,
    shape,
    small_integers,
    tensor,
    with_inputs,
)


def targets(p: Params) -> tuple[Any, ...]:
    """For `reshape`. The size of a named axis is read from the input."""
    inferred = (("batch", -1), (-1, "last"), (1, -1, "batch"), (-1, 1))
    return ((-1,), *inferred) if p.batch else ((-1,), (0, 5))


def spans(p: Params) -> list[tuple[int, ...]]:
    """For `flatten`: (start_dim, end_dim), as far as they are given."""
    legal = {(): 1, (0, 0): 1, (1,): 2, (-2,): 2, (0, -2): 3, (1, 2): 3}
    return [span for span, rank in legal.items() if p.rank >= rank]


def orders(p: Params) -> tuple[tuple[int, ...], ...]:
    return {
        2: ((1, 0), (0, 1), (-1, -2)),
        3: ((0, 2, 1), (2, 0, 1), (-2, -1, 0)),
        4: ((0, 2, 3, 1), (0, 3, 1, 2), (3, 2, 1, 0)),
    }[p.rank]


def squeezed(p: Params) -> dict[str, Tensor]:
    return {"x": Tensor((p.batch, 1, p.width, 1), p.dtype)}


def squeezable(p: Params) -> tuple[Any, ...]:
    # Squeezing a symbolic size would make the rank depend on it.
    return (1, -1, (1, 3), *((None, 0, 2) if p.dynamic == "static" else ()))


def others(p: Params) -> dict[str, Tensor | None]:
    dtype = "float" if p.promotes else p.dtype
    sized = resized(p, p.extra) if hasattr(p, "extra") else shape(p)
    return {"other": Tensor(sized, dtype, weight=True)}


def split_tf(tf: Any, p: Params, x: Any) -> Any:
    return tf.split(x, list(p.sections) if p.sections != 2 else [2, 2, 1], p.dim)


JOINED: Fields = {
    "promotes": lambda p: (False,) if is_float(p) else (False, True),
    "count": (2, 1, 3),
}
TRIANGLE = tensor(EVERY, ranks=(2, 3, 4), diagonal=(None, 1, -1, 5))


reshape = Spec(
    "reshape",
    **tensor(EVERY, shape=targets),
    torch=lambda torch, p, x: x.reshape(
        [x.shape[0] if n == "batch" else x.shape[-1] if n == "last" else n for n in p.shape]
    ),
    tf=lambda tf, p, x: tf.reshape(
        x,
        [
            tf.shape(x)[0] if n == "batch" else tf.shape(x)[-1] if n == "last" else n
            for n in p.shape
        ],
    ),
    error="exact",
    int8=True,
)

flatten = Spec(
    "flatten",
    **tensor(EVERY, span=spans),
    torch=lambda torch, p, x: torch.flatten(x, *p.span),
    error="exact",
)

permute = Spec(
    "permute",
    **tensor(EVERY, ranks=(2, 3, 4), dims=orders),
    torch=lambda torch, p, x: x.permute(p.dims),
    tf=lambda tf, p, x: tf.transpose(x, [dim % p.rank for dim in p.dims]),
    error="exact",
    int8=True,
)

squeeze = Spec(
    "squeeze",
    params={"dtype": EVERY, "dim": squeezable, "width": range(1, 5)},
    rare=small_integers(EVERY),
    inputs=squeezed,
    dynamic=("width",),
    torch=lambda torch, p, x: torch.squeeze(x, **given(dim=p.dim)),
    tf=Call(lambda tf, p, x: tf.squeeze(x, p.dim), only=lambda p: p.dim not in (0, 2)),
    error="exact",
)

unsqueeze = Spec(
    "unsqueeze",
    **tensor(EVERY, dim=lambda p: tuple(range(-p.rank - 1, p.rank + 1))),
    torch=lambda torch, p, x: x.unsqueeze(p.dim),
    tf=lambda tf, p, x: tf.expand_dims(x, p.dim),
    error="exact",
)

expand = Spec(
    "expand",
    params={"dtype": EVERY, "leading": ((), (1,), (2,)), "size": (3, 1, -1), "width": range(1, 5)},
    rare=small_integers(EVERY),
    inputs=lambda p: {"x": Tensor((p.batch, 1, p.width), p.dtype)},
    dynamic=("width",),
    torch=lambda torch, p, x: x.expand(*p.leading, -1, p.size, -1),
    tf=lambda tf, p, x: tf.broadcast_to(
        x, [*p.leading, tf.shape(x)[0], abs(p.size), tf.shape(x)[2]]
    ),
    error="exact",
)

repeat = Spec(
    "repeat",
    **tensor(EVERY, ranks=(2, 1), repeats=((1, 2), (2, 1), (1, 1), (3, 2), (2, 1, 2), (1, 0))),
    torch=lambda torch, p, x: x.repeat(p.repeats),
    tf=Call(lambda tf, p, x: tf.tile(x, p.repeats), only=lambda p: len(p.repeats) == p.rank),
    error="exact",
)

cat = Spec(
    "cat",
    **with_inputs(along(EVERY, **JOINED, extra=(1, 3, 0)), others),
    torch=lambda torch, p, x, other: torch.cat([x, other, x][: p.count], p.dim),
    tf=Call(
        lambda tf, p, x, other: tf.concat([x, other, x][: p.count], p.dim),
        only=lambda p: not p.promotes,
    ),
    error="exact",
    int8=True,
)

stack = Spec(
    "stack",
    **with_inputs(tensor(EVERY, **JOINED, dim=lambda p: (0, 1, -1, -p.rank - 1)), others),
    torch=lambda torch, p, x, other: torch.stack([x, other, x][: p.count], p.dim),
    tf=Call(
        lambda tf, p, x, other: tf.stack([x, other, x][: p.count], p.dim),
        only=lambda p: not p.promotes,
    ),
    error="exact",
)

split = Spec(
    "split",
    **changed(
        along(EVERY, least=1, sections=(2, 5, (1, 4), (2, 0, 3))),
        inputs=lambda p: {"x": Tensor(resized(p, 5), p.dtype)},
    ),
    torch=lambda torch, p, x: torch.split(x, p.sections, p.dim),
    tf=Call(split_tf, only=lambda p: p.sections != 5),
    error="exact",
)

flip = Spec(
    "flip",
    **along(EVERY, several=True),
    torch=lambda torch, p, x: torch.flip(x, p.dim if isinstance(p.dim, tuple) else (p.dim,)),
    tf=lambda tf, p, x: tf.reverse(x, p.dim if isinstance(p.dim, tuple) else (p.dim,)),
    error="exact",
)

roll = Spec(
    "roll",
    **along(EVERY, several=True, whole=True, shift=(1, -1, 2, 0, 11)),
    torch=lambda torch, p, x: torch.roll(
        x, (p.shift, 1) if isinstance(p.dim, tuple) else p.shift, **given(dims=p.dim)
    ),
    tf=Call(
        lambda tf, p, x: tf.roll(x, (p.shift, 1) if isinstance(p.dim, tuple) else p.shift, p.dim),
        only=lambda p: p.dim is not None,
    ),
    error="exact",
)

tril = Spec(
    "tril",
    **TRIANGLE,
    torch=lambda torch, p, x: torch.tril(x, **given(diagonal=p.diagonal)),
    tf=Call(lambda tf, p, x: tf.linalg.band_part(x, -1, 0), only=lambda p: not p.diagonal),
    error="exact",
)

triu = Spec(
    "triu",
    **TRIANGLE,
    torch=lambda torch, p, x: torch.triu(x, **given(diagonal=p.diagonal)),
    tf=Call(lambda tf, p, x: tf.linalg.band_part(x, 0, -1), only=lambda p: not p.diagonal),
    error="exact",
)
