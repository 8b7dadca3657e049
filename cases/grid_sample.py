"""`grid_sample`."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .grid_sample_rewrites import REWRITES
from .kernels import error_model, weighted_taps


def grid(p: Params) -> Tensor:
    def fill(draw: Any) -> Any:
        shape = draw.values.shape
        if p.grid == "eighths":
            # These land exactly on pixels, on edges and half way between pixels.
            steps = draw.rng.choice([2, 8], shape)
            return draw.rng.integers(-1.5 * steps, 1.5 * steps + 1) / steps
        # Beyond 3, a coordinate is reflected twice.
        return draw.rng.uniform(-1, 1, shape) * (1 if p.grid == "inside" else 4)

    # A constant grid serves every image, so that the batch can be symbolic.
    batch = 1 if p.weights == "constant" else p.batch
    return Tensor((batch, p.grid_height, p.grid_width, 2), weight=True, fill=fill)


def grid_sample_torch(torch: Any, p: Params, x: Any, grid: Any) -> Any:
    if p.weights == "constant" and (p.batch != 1 or p.dynamic != "static"):
        grid = grid.expand(x.shape[0], -1, -1, -1)
    return torch.nn.functional.grid_sample(
        x, grid, **given(mode=p.mode, padding_mode=p.padding_mode, align_corners=p.align_corners)
    )


def pixels(p: Params, at: Any, size: Any) -> Any:
    """From -1..1 to pixel coordinates."""
    return (at + 1) / 2 * (size - 1) if p.align_corners else ((at + 1) * size - 1) / 2


def bounded_numpy(np: Any, p: Params, at: Any, size: int) -> Any:
    if p.padding_mode == "reflection" and size > 1:
        low, span = (0, size - 1) if p.align_corners else (-0.5, size)
        at = low + span - np.abs((at - low) % (2 * span) - span)
    return np.clip(at, 0, size - 1) if p.padding_mode in ("border", "reflection") else at


def axis_weights(np: Any, p: Params, at: Any, size: int, jitter: float) -> Any:
    """For each grid point, the weight of each pixel along one axis."""
    exact = (at * 8 % 1 == 0) & (p.mode == "nearest")
    at = pixels(p, at, size) + np.where(exact, 0, jitter * size * (1 + np.abs(at)))
    # Bicubic pads each tap; the other modes pad the coordinate.
    at = at if p.mode == "bicubic" else bounded_numpy(np, p, at, size)
    if p.mode == "nearest":
        return (np.round(at)[..., None] == np.arange(size)).astype(float)
    return sum(
        weight[..., None]
        * (bounded_numpy(np, p, np.floor(at) + offset, size)[..., None] == np.arange(size))
        for offset, weight in weighted_taps(p.mode or "bilinear", at - np.floor(at))
    )


def grid_sample_numpy(np: Any, p: Params, x: Any, grid: Any) -> Any:
    grid = np.broadcast_to(grid, (len(x), *grid.shape[1:]))
    rows = axis_weights(np, p, grid[..., 1], x.shape[2], p.jitter[0])
    columns = axis_weights(np, p, grid[..., 0], x.shape[3], p.jitter[1])
    return np.einsum("nchw,nijh,nijw->ncij", x, rows, columns)


def bounded_tf(tf: Any, p: Params, at: Any, size: int) -> Any:
    if p.padding_mode == "reflection" and size > 1:
        low, span = (0, size - 1) if p.align_corners else (-0.5, size)
        at = low + span - tf.abs(at - low - tf.floor((at - low) / (2 * span)) * (2 * span) - span)
    return tf.clip_by_value(at, 0, size - 1) if p.padding_mode in ("border", "reflection") else at


def axis_taps_tf(tf: Any, p: Params, at: Any, size: int) -> tuple[Any, Any]:
    """Pixel indices and their weights, along a new last axis."""
    at = pixels(p, at, size)
    at = at if p.mode == "bicubic" else bounded_tf(tf, p, at, size)
    if p.mode == "nearest":
        index, weight = tf.round(at), 1
    else:
        offsets, weights = zip(*weighted_taps(p.mode or "bilinear", at - tf.floor(at)), strict=True)
        index, weight = bounded_tf(tf, p, tf.floor(at) + offsets, size), tf.concat(weights, -1)
    inside = tf.clip_by_value(index, 0, size - 1)
    return tf.cast(inside, tf.int32), weight * tf.cast(tf.equal(inside, index), at.dtype)


def grid_sample_tf(tf: Any, p: Params, x: Any, grid: Any) -> Any:
    grid = tf.reshape(grid, [-1, p.grid_height * p.grid_width, 2])
    rows, row_weights = axis_taps_tf(tf, p, grid[:, :, 1:], p.height)
    columns, column_weights = axis_taps_tf(tf, p, grid[:, :, :1], p.width)
    index = tf.expand_dims(rows, 3) * p.width + tf.expand_dims(columns, 2)
    weight = tf.expand_dims(row_weights, 3) * tf.expand_dims(column_weights, 2)
    images = tf.reshape(tf.range(tf.shape(x)[0]) * (p.height * p.width), [-1, 1, 1, 1])
    flat = tf.reshape(tf.transpose(x, [0, 2, 3, 1]), [-1, p.channels])
    y = tf.reduce_sum(tf.gather(flat, index + images) * tf.expand_dims(weight, 4), [2, 3])
    return tf.reshape(tf.transpose(y, [0, 2, 1]), [-1, p.channels, p.grid_height, p.grid_width])


grid_sample = Spec(
    "grid_sample",
    params={
        "mode": (None, "bilinear", "nearest", "bicubic"),
        "padding_mode": (None, "zeros", "border", "reflection"),
        "align_corners": (None, False, True),
        "grid": ("inside", "outside", "eighths"),
        "channels": range(1, 4),
        "height": range(1, 7),
        "width": range(1, 7),
        "grid_height": range(1, 5),
        "grid_width": range(1, 9),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.channels, p.height, p.width)), "grid": grid(p)},
    dynamic=("height", "width"),
    torch=grid_sample_torch,
    tf=Call(grid_sample_tf, only=lambda p: p.dynamic != "sizes", label="a composition of gathers"),
    numpy=grid_sample_numpy,
    rewrites=REWRITES,
    error=lambda p: error_model(p.mode),
)
