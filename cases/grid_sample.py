"""`grid_sample`."""

from collections.abc import Callable
from typing import Any

from oracle import Call, Params, Spec, Tensor, given

from .kernels import cubic_far, cubic_near, error_model, weighted_taps


def coordinates(p: Params) -> Callable[[Any], Any]:
    def fill(draw: Any) -> Any:
        shape = draw.values.shape
        if p.grid == "eighths":
            # These land exactly on pixels, on edges and half way between pixels.
            steps = draw.rng.choice([2, 8], shape)
            return draw.rng.integers(-1.5 * steps, 1.5 * steps + 1) / steps
        # Beyond 3, a coordinate is reflected twice.
        return draw.rng.uniform(-1, 1, shape) * (1 if p.grid == "inside" else 4)

    return fill


def grid(p: Params) -> Tensor:
    # A constant grid serves every image, so that the batch can be symbolic.
    batch = 1 if p.weights == "constant" else p.batch
    return Tensor((batch, p.grid_height, p.grid_width, 2), weight=True, fill=coordinates(p))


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


def bounded_tf(tf: Any, p: Params, at: Any, sizes: list[int]) -> Any:
    if p.padding_mode == "reflection":
        edge = 0 if p.align_corners else 0.5
        period = [[2.0 * max(size - 1 + 2 * edge, 1)] for size in sizes]
        at = tf.abs(at + edge - tf.round((at + edge) / period) * period) - edge
    return clipped_tf(tf, at, sizes) if p.padding_mode in ("border", "reflection") else at


def clipped_tf(tf: Any, at: Any, sizes: list[int]) -> Any:
    return tf.minimum(tf.nn.relu(at), [[size - 1.0] for size in sizes])


def taps_tf(tf: Any, p: Params, grid: Any) -> tuple[Any, Any]:
    """Pixel indices and their weights: (image, point, axis, tap). Both axes share the ops."""
    sizes = [p.width, p.height]
    at = tf.reshape(grid, [-1, p.grid_height * p.grid_width, 2, 1])
    at = at * [[(size - bool(p.align_corners)) / 2] for size in sizes]
    at = at + [[(size - 1) / 2] for size in sizes]
    if p.mode == "bicubic":
        index = tf.add(tf.floor(at), [-1.0, 0.0, 1.0, 2.0])
        t = tf.abs(at - index)
        weight = cubic_near(t) * [0.0, 1.0, 1.0, 0.0] + cubic_far(t) * [1.0, 0.0, 0.0, 1.0]
        index = bounded_tf(tf, p, index, sizes)
    elif p.mode == "nearest":
        index, weight = tf.round(bounded_tf(tf, p, at, sizes)), 1
    else:
        at = bounded_tf(tf, p, at, sizes)
        index = tf.add(tf.floor(at), [0.0, 1.0])
        weight = 1 - tf.abs(at - index)
    inside = clipped_tf(tf, index, sizes)
    return tf.cast(inside, tf.int32), tf.cast(tf.equal(inside, index), at.dtype) * weight


def grid_sample_tf(tf: Any, p: Params, x: Any, grid: Any) -> Any:
    index, weight = taps_tf(tf, p, grid)
    (columns, rows), (across, down) = tf.split(index, 2, 2), tf.split(weight, 2, 2)
    index = tf.transpose(rows, [0, 1, 3, 2]) * p.width + columns
    weight = tf.transpose(down, [0, 1, 3, 2]) * across
    images = tf.reshape(tf.range(tf.shape(x)[0]) * (p.height * p.width), [-1, 1, 1, 1])
    flat = tf.reshape(tf.transpose(x, [1, 0, 2, 3]), [p.channels, -1])
    y = tf.reduce_sum(tf.gather(flat, index + images, axis=1) * weight, [3, 4])
    return tf.reshape(tf.transpose(y, [1, 0, 2]), [-1, p.channels, p.grid_height, p.grid_width])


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
    error=lambda p: error_model(p.mode),
)
