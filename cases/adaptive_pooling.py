"""Pools whose windows follow from the output's size."""

from typing import Any

from oracle import Params, Spec, given

from .spatial import each_axis, image, or_by_axis, sizes, untied
from .strategies import Fields


def divides(p: Params) -> bool:
    """Whether all windows are alike."""
    pairs = zip(sizes(p), each_axis(p, p.output_size), strict=True)
    return all(size % count == 0 for size, count in pairs)


def adaptive(**options: Any) -> Fields:
    fields = image(2, output_size=(1, 2, 3, (1, 4), (5, 2)), **options)
    return fields | {"inputs": untied, "traits": {"divides": divides}}


adaptive_avg_pool2d = Spec(
    "adaptive_avg_pool2d",
    **adaptive(),
    torch=lambda torch, p, x: torch.nn.functional.adaptive_avg_pool2d(x, p.output_size),
    error="average",
    int8=True,
)

adaptive_max_pool2d = Spec(
    "adaptive_max_pool2d",
    **adaptive(return_indices=(None, True)),
    torch=lambda torch, p, x: torch.nn.functional.adaptive_max_pool2d(
        x, p.output_size, **given(return_indices=p.return_indices)
    ),
    error="exact",
)

adaptive_avg_pool1d = Spec(
    "adaptive_avg_pool1d",
    **image(1, output_size=(1, 2, 3, 5)),
    traits={"divides": divides},
    torch=lambda torch, p, x: torch.nn.functional.adaptive_avg_pool1d(x, p.output_size),
    error="average",
)

adaptive_avg_pool3d = Spec(
    "adaptive_avg_pool3d",
    **image(3, output_size=or_by_axis((1, 2), 1, 3, 2)),
    traits={"divides": divides},
    torch=lambda torch, p, x: torch.nn.functional.adaptive_avg_pool3d(x, p.output_size),
    error="average",
)
