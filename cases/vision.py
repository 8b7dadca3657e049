"""torchvision's ops for detection. It is imported only when one of them runs."""

from typing import Any

import numpy as np

from oracle import Params, Spec, Tensor, given
from oracle.values import Draw

NEEDS = ("torchvision",)


def corners(draw: Draw) -> Any:
    """Whole numbers, so that no overlap is within a rounding of a threshold."""
    shape = (*draw.values.shape[:-1], 2)
    first = draw.rng.integers(0, 4, shape)
    return np.concatenate([first, first + draw.rng.integers(1, 5, shape)], -1)


def distinct_scores(draw: Draw) -> Any:
    return draw.rng.permutation(draw.values.size).reshape(draw.values.shape) / 64


def nms_torch(torch: Any, p: Params, boxes: Any, scores: Any) -> Any:
    import torchvision

    # In torchvision's own graphs a score may be negative, as a logit is.
    scores = scores.reshape(-1) - (0.125 if p.scores == "signed" else -0.125)
    return torchvision.ops.nms(boxes.reshape(-1, 4), scores, p.iou_threshold)


nms = Spec(
    "nms",
    params={
        "iou_threshold": (0.5, 0.0, 0.31, 1.0),
        "scores": ("positive", "signed"),
        "boxes": range(2, 9),
    },
    inputs=lambda p: {
        "boxes": Tensor((p.batch, p.boxes, 4), fill=corners),
        "scores": Tensor((p.batch, p.boxes), fill=distinct_scores),
    },
    dynamic=("boxes",),
    torch=nms_torch,
    error="exact",
    needs=NEEDS,
)


def regions(p: Params) -> Tensor:
    def fill(draw: Draw) -> Any:
        reach = 3 if p.regions == "outside" else 0
        # A sample is dropped beyond the border, so none may lie exactly there.
        first = draw.rng.uniform(-reach, 2, (p.count, 2))
        size = draw.rng.uniform(0.1, 0.9 if p.regions == "tiny" else 3 + 2 * reach, (p.count, 2))
        images = draw.rng.integers(0, max(p.batch, 1), (p.count, 1))
        return np.concatenate([images, first, first + size], 1)

    return Tensor((p.count, 5), fill=fill)


def roi_align_torch(torch: Any, p: Params, x: Any, rois: Any) -> Any:
    import torchvision

    options = given(
        spatial_scale=p.spatial_scale, sampling_ratio=p.sampling_ratio, aligned=p.aligned
    )
    return torchvision.ops.roi_align(x, rois, p.output_size, **options)


roi_align = Spec(
    "roi_align",
    params={
        "batch": (1, 2, 3),
        "output_size": (1, 2, (2, 3)),
        "spatial_scale": (None, 0.5),
        "sampling_ratio": (None, 1, 2),
        "aligned": (None, True),
        "regions": ("inside", "outside", "tiny"),
        "count": range(2, 5),
        "channels": range(1, 4),
        "height": range(4, 9),
        "width": range(4, 9),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.channels, p.height, p.width)), "rois": regions(p)},
    dynamic=("count", "height", "width"),
    torch=roi_align_torch,
    error="stable",
    needs=NEEDS,
)


def deform_inputs(p: Params) -> dict[str, Tensor | None]:
    reach = (p.dilation or 1) * (p.kernel_size - 1) + 1 - 2 * (p.padding or 0)
    sizes = [(size - reach) // (p.stride or 1) + 1 for size in (p.height, p.width)]
    taps, kernel = p.offset_groups * p.kernel_size**2, (p.kernel_size, p.kernel_size)
    return {
        "x": Tensor((p.batch, 4, p.height, p.width)),
        "offset": Tensor(
            (p.batch, 2 * taps, *sizes),
            fill=lambda draw: draw.rng.uniform(-2, 2, draw.values.shape),
        ),
        "weight": Tensor((2, 4 // p.groups, *kernel), weight=True),
        "bias": Tensor((2,), weight=True) if p.has_bias else None,
        "mask": Tensor((p.batch, taps, *sizes)) if p.has_mask else None,
    }


def deform_torch(
    torch: Any, p: Params, x: Any, offset: Any, weight: Any, bias: Any = None, mask: Any = None
) -> Any:
    import torchvision

    options = given(stride=p.stride, padding=p.padding, dilation=p.dilation)
    return torchvision.ops.deform_conv2d(x, offset, weight, bias, mask=mask, **options)


deform_conv2d = Spec(
    "deform_conv2d",
    params={
        "kernel_size": (1, 2, 3),
        "stride": (None, 2),
        "padding": (None, 1),
        "dilation": (None, 2),
        "groups": (1, 2),
        "offset_groups": (1, 2),
        "has_bias": (False, True),
        "has_mask": (False, True),
        "height": range(5, 9),
        "width": range(5, 9),
    },
    inputs=deform_inputs,
    torch=deform_torch,
    error="stable",
    needs=NEEDS,
)
