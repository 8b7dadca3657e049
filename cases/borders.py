"""Padding in one and three dimensions, and `fold`."""

from oracle import Params, Spec, Tensor, given

from .spatial import each_axis, extent, image
from .strategies import Fields


def values(p: Params) -> tuple[float | None, ...]:
    return (None,) if p.mode else (None, -3.0)


def padded(spatial: int, *amounts: tuple[int, ...]) -> Fields:
    modes = (None, "reflect", "replicate", "circular")
    return image(spatial, lambda p, axis: 3, (1, 2), mode=modes, value=values, pad=amounts) | {
        "torch": lambda torch, p, x: torch.nn.functional.pad(
            x, p.pad, **given(mode=p.mode, value=p.value)
        ),
        "error": "exact",
    }


def columns(p: Params) -> dict[str, Tensor]:
    count, rows = 1, p.channels
    for axis, size in enumerate((p.height, p.width)):
        room = size + 2 * each_axis(p, p.padding, 0)[axis] - extent(p, axis)
        count *= room // each_axis(p, p.stride)[axis] + 1
        rows *= each_axis(p, p.kernel_size)[axis]
    return {"x": Tensor((p.batch, rows, count))}


pad1d = Spec("pad1d", **padded(1, (1, 1), (0, 2), (2, 0), (0, 0)))
pad3d = Spec("pad3d", **padded(3, (1,) * 6, (0, 2, 1, 0, 2, 1), (0, 0, 0, 0, 2, 0)))

fold = Spec(
    "fold",
    aliases=("col2im",),
    params={
        "kernel_size": (2, 1, (3, 2)),
        "dilation": (None, 2),
        "padding": (None, 1, (0, 2)),
        "stride": (None, 2, (1, 3)),
        "channels": (1, 2),
        "height": range(5, 8),
        "width": range(3, 8),
    },
    inputs=columns,
    torch=lambda torch, p, x: torch.nn.functional.fold(
        x,
        (p.height, p.width),
        p.kernel_size,
        **given(dilation=p.dilation, padding=p.padding, stride=p.stride),
    ),
    error="sum_of_products",
)
