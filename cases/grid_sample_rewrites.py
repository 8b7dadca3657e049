"""`grid_sample` in ops that every target has. The image's height and width must be fixed."""

from typing import Any

from oracle import Call, Params

from .kernels import cubic_far, cubic_near


def tap_count(p: Params) -> int:
    return {"nearest": 1, "bicubic": 16}.get(p.mode, 4)


def padded(torch: Any, p: Params, at: Any, last: Any, sizes: list[int]) -> Any:
    """Coordinates moved into the image, where the padding mode says so."""
    if p.padding_mode == "reflection":
        edge = 0 if p.align_corners else 0.5
        spans = [[max(size - 1 + 2 * edge, 1)] for size in sizes]
        span = torch.tensor(spans, dtype=at.dtype)
        at = torch.abs(at + edge)
        at = torch.abs(at - torch.floor((at / span + 1) / 2) * (2 * span)) - edge
    return torch.minimum(at.relu(), last) if p.padding_mode in ("border", "reflection") else at


def taps(torch: Any, p: Params, grid: Any) -> tuple[Any, Any]:
    """The flat index and the weight of each pixel that a point reads: (image, point, tap)."""
    # Both axes go through the same ops, which halves the graph.
    sizes = [p.width, p.height]
    last = torch.tensor([[size - 1] for size in sizes], dtype=grid.dtype)
    at = grid.reshape(-1, p.grid_height * p.grid_width, 2, 1)
    at = ((at + 1) * last if p.align_corners else at * (last + 1) + last) / 2
    if p.mode == "bicubic":
        index = torch.floor(at) + torch.tensor([-1, 0, 1, 2], dtype=grid.dtype)
        t = torch.abs(at - index)
        weight = torch.where(t < 1, cubic_near(t), cubic_far(t))
        # Bicubic pads each tap; the other modes pad the coordinate.
        index = torch.round(padded(torch, p, index, last, sizes))
    elif p.mode == "nearest":
        index = torch.round(padded(torch, p, at, last, sizes))
        weight = 1
    else:
        at = padded(torch, p, at, last, sizes)
        index = torch.floor(at) + torch.tensor([0, 1], dtype=grid.dtype)
        weight = 1 - torch.abs(at - index)
    inside = torch.minimum(index.relu(), last)
    weight = (inside == index).to(grid.dtype) * weight
    shape = (-1, p.grid_height * p.grid_width, tap_count(p))
    flat = (inside[:, :, 1:].transpose(2, 3) * p.width + inside[:, :, :1]).reshape(shape)
    return flat, (weight[:, :, 1:].transpose(2, 3) * weight[:, :, :1]).reshape(shape)


def dense_matrix(torch: Any, p: Params, x: Any, grid: Any) -> Any:
    """The matrix depends only on the grid, so a converter can fold it into one constant."""
    index, weight = taps(torch, p, grid)
    pixels = torch.tensor([[[i]] for i in range(p.height * p.width)], dtype=x.dtype)
    matrix = ((index == pixels).to(x.dtype) * weight).sum(2)
    y = x.reshape(-1, p.height * p.width) @ matrix
    return y.reshape(-1, p.channels, p.grid_height, p.grid_width)


def gathers(torch: Any, p: Params, x: Any, grid: Any) -> Any:
    index, weight = taps(torch, p, grid)
    index, x = index.to(torch.int64), x.reshape(-1, p.channels, p.height * p.width)
    points, count = p.grid_height * p.grid_width, tap_count(p)
    if p.weights == "constant":
        seen = x.index_select(2, index.reshape(-1))
    else:
        seen = x.gather(2, index.reshape(-1, 1, points * count).repeat(1, p.channels, 1))
    y = (seen.reshape(-1, p.channels, points, count) * weight.unsqueeze(1)).sum(3)
    return y.reshape(-1, p.channels, p.grid_height, p.grid_width)


REWRITES = {
    "dense_matrix": {
        "torch": Call(dense_matrix, only=lambda p: p.weights == "constant" and p.dynamic != "sizes")
    },
    "gathers": {"torch": Call(gathers, only=lambda p: p.dynamic != "sizes")},
}
