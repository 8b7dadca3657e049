"""Resampling in one and three dimensions, affine grids, pixel shuffles and padding."""

import math
from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .grid_sample import axis_weights, coordinates
from .kernels import error_model
from .spatial import can_mirror, image, sizes
from .strategies import Fields, changed
from .upsample import NEAREST, axis_matrix


def counts(p: Params, lengths: Any) -> tuple[int, ...]:
    return tuple(p.size or math.floor(n * p.scale_factor) for n in lengths)


def upsample_numpy(np: Any, p: Params, x: Any) -> Any:
    for axis, count in enumerate(counts(p, x.shape[2:])):
        mode = p.mode if p.mode in NEAREST else "bilinear"
        one = Params(**vars(p) | {"mode": mode, "antialias": None, "jitter": p.jitter[axis:]})
        matrix = axis_matrix(np, one, 0, x.shape[2 + axis], count).astype(x.dtype)
        x = np.moveaxis(np.moveaxis(x, 2 + axis, -1) @ matrix.T, -1, 2 + axis)
    return x


def rescales(p: Params) -> bool:
    """Whether the output's size over the input's differs from the scale that is used."""
    by_sizes = p.size or p.recompute_scale_factor or p.align_corners
    return not by_sizes and any(n * p.scale_factor % 1 for n in sizes(p))


def upsampled(spatial: int, linear: str) -> Fields:
    def least(p: Params, axis: int) -> int:
        # torch.export specialises a size that gives one pixel, just as it does a size of 1.
        return 1 if p.size else math.ceil((1 + (p.dynamic == "sizes")) / p.scale_factor)

    fields = image(
        spatial,
        least,
        mode=("nearest", linear, "nearest-exact"),
        scale_factor=(2.0, None, 3.0, 0.5, 2.5, 0.7),
        size=lambda p: (None,) if p.scale_factor else (2, 1, 7),
        recompute_scale_factor=lambda p: (None, True) if p.scale_factor else (None,),
        align_corners=lambda p: (None,) if p.mode in NEAREST else (None, True),
    )
    return fields | {
        "traits": {"size_is_rounded": rescales},
        "torch": lambda torch, p, x: torch.nn.functional.interpolate(
            x,
            **given(size=p.size, scale_factor=p.scale_factor, mode=p.mode),
            **given(align_corners=p.align_corners, recompute_scale_factor=p.recompute_scale_factor),
        ),
        "numpy": upsample_numpy,
        "error": lambda p: error_model(p.mode),
    }


def volume_and_grid(p: Params) -> dict[str, Tensor]:
    grid = Tensor((p.batch, 2, 1, p.points, 3), fill=coordinates(p))
    return {"x": Tensor((p.batch, p.channels, *sizes(p))), "grid": grid}


def grid_sample_numpy(np: Any, p: Params, x: Any, grid: Any) -> Any:
    weights = [axis_weights(np, p, grid[..., 2 - i], x.shape[2 + i], p.jitter[i]) for i in range(3)]
    return np.einsum("ncdhw,nijkd,nijkh,nijkw->ncijk", x, *weights)


def blocks(shuffles: bool) -> Fields:
    def inputs(p: Params) -> dict[str, Tensor]:
        deep, wide = (p.factor**2, 1) if shuffles else (1, p.factor)
        return {"x": Tensor((p.batch, p.channels * deep, p.height * wide, p.width * wide), p.dtype)}

    fields = image(2, dtype=("float", "int64"), factor=(2, 1, 3)) | {"inputs": inputs}
    # A size that must be a multiple of the factor cannot be a free symbol.
    return fields if shuffles else fields | {"dynamic": ()}


def unshuffle_numpy(np: Any, p: Params, x: Any) -> Any:
    height, width = (size // p.factor for size in x.shape[2:])
    y = x.reshape(len(x), p.channels, height, p.factor, width, p.factor)
    return y.transpose(0, 1, 3, 5, 2, 4).reshape(len(x), p.channels * p.factor**2, height, width)


def unshuffle_tf(tf: Any, p: Params, x: Any) -> Any:
    y = tf.nn.space_to_depth(tf.transpose(x, [0, 2, 3, 1]), p.factor)
    return tf.transpose(y, [0, 3, 1, 2])


def amounts(p: Params) -> tuple[tuple[int, ...], ...]:
    """(before, after) from the last axis backwards. Below zero it crops."""
    shared = ((1, 1, 1, 1), (0, 2, 1, 0), (0, 0, 0, 0), (2, 1, 0, 3), (-1, 1, 0, -1))
    return (*shared, (1, 2), (0, 1, 1, 0, 2, 1)) if p.mode is None else shared


def room(p: Params, axis: int) -> int:
    """A reflection and a wrap must fit in the input, and a crop must leave something."""
    ends = p.pad[2:4] if axis == 0 else p.pad[:2]
    reach = max(ends, default=0) + 1 if p.mode in ("reflect", "circular") else 1
    return reach - sum(min(n, 0) for n in ends) + (p.dynamic == "sizes")


def tf_amounts(p: Params) -> list[tuple[int, ...]]:
    padded = (*p.pad, *[0] * 8)
    return [padded[i : i + 2] for i in (6, 4, 2, 0)]


upsample1d = Spec("upsample1d", **upsampled(1, "linear"))
upsample3d = Spec("upsample3d", **upsampled(3, "trilinear"))

grid_sample3d = Spec(
    "grid_sample3d",
    **changed(
        image(
            3,
            mode=(None, "nearest"),
            padding_mode=(None, "border", "reflection"),
            align_corners=(None, True),
            grid=("inside", "outside", "eighths"),
            points=range(1, 5),
        ),
        inputs=volume_and_grid,
        dynamic=(),
    ),
    torch=lambda torch, p, x, grid: torch.nn.functional.grid_sample(
        x, grid, **given(mode=p.mode, padding_mode=p.padding_mode, align_corners=p.align_corners)
    ),
    numpy=grid_sample_numpy,
    error=lambda p: error_model(p.mode),
)

affine_grid = Spec(
    "affine_grid",
    params={
        # torch refuses an empty batch here.
        "batch": (1, 2, 3),
        "align_corners": (None, False, True),
        "size": ((2, 2), (1, 3), (4, 5), (2, 3, 2)),
    },
    inputs=lambda p: {"theta": Tensor((p.batch, len(p.size), len(p.size) + 1))},
    torch=lambda torch, p, theta: torch.nn.functional.affine_grid(
        theta,
        (p.batch if p.dynamic == "static" else theta.shape[0], 1, *p.size),
        **given(align_corners=p.align_corners),
    ),
    error="stable",
)

pixel_shuffle = Spec(
    "pixel_shuffle",
    **blocks(shuffles=True),
    torch=lambda torch, p, x: torch.pixel_shuffle(x, p.factor),
    tf=Call(
        lambda tf, p, x: tf.nn.depth_to_space(tf.transpose(x, [0, 2, 3, 1]), p.factor),
        only=lambda p: p.factor > 1,
        label="depth_to_space, in its own layout",
    ),
    error="exact",
)

pixel_unshuffle = Spec(
    "pixel_unshuffle",
    **blocks(shuffles=False),
    torch=lambda torch, p, x: torch.pixel_unshuffle(x, p.factor),
    # TensorFlow orders the new channels differently, which one channel does not show.
    tf=Call(unshuffle_tf, only=lambda p: p.factor > 1 and p.channels == 1),
    numpy=unshuffle_numpy,
    error="exact",
)

pad = Spec(
    "pad",
    **image(
        2,
        room,
        dtype=("float", "int64"),
        mode=(None, "reflect", "replicate", "circular"),
        value=lambda p: (None,) if p.mode else (None, -3),
        pad=amounts,
    ),
    torch=lambda torch, p, x: torch.nn.functional.pad(
        x, p.pad, **given(mode=p.mode, value=p.value)
    ),
    tf=Call(
        lambda tf, p, x: tf.pad(x, tf_amounts(p), (p.mode or "constant").upper(), p.value or 0),
        only=lambda p: p.mode in (None, "reflect") and min(p.pad) >= 0 and can_mirror(p),
    ),
    error="exact",
    int8=True,
)
