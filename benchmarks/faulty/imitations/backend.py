"""Each imitation as a route of its own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy import ndarray

from oracle import Params
from oracle.cases.upsample import output_size
from oracle.cases.windows import pair
from oracle.execute.canary import canary
from oracle.route import Backend, Job, NoOutput, Route, Stage

from . import conv2d, families, grid_sample, upsample
from .kernel import Kernel

TORCH_IS_WRONG = "torch itself is wrong here"


def torch_is_wrong(p: Params, sizes: Sequence[int]) -> bool:
    """Where torch's upsample has faults of its own, which would make any imitation look caught."""
    counts = output_size(p, sizes)
    if p.antialias and counts[1] == 1 and sizes[0] > 1 and counts[0] not in (1, sizes[0]):
        return True
    if p.size or p.recompute_scale_factor or p.align_corners:
        return False
    axes = zip(sizes, counts, pair(p.scale_factor), strict=True)
    kept = any(size == count > 1 and scale != 1 for size, count, scale in axes)
    return kept and (p.mode in ("nearest", "bilinear") or bool(p.antialias))


def _load(kind: type[Kernel], _: None, job: Job) -> Callable[[Sequence[ndarray]], list[Any]]:
    if job.function is canary.torch:
        return lambda arrays: [job.call(None, arrays, {})]
    kernels = [kind(case) for case in job.cases]

    def run(arrays: Sequence[ndarray]) -> list[Any]:
        stream = iter(arrays)
        return [
            _output(kernel, {name: next(stream) for name in case.runs[0]} | case.constants)
            for kernel, case in zip(kernels, job.cases, strict=True)
        ]

    return run


def _output(kernel: Kernel, inputs: dict[str, ndarray]) -> ndarray | NoOutput:
    if isinstance(kernel, upsample.Plain) and torch_is_wrong(kernel.p, inputs["x"].shape[2:]):
        return NoOutput("unverified", TORCH_IS_WRONG)
    return kernel(**inputs)


def _routes(op: str, kinds: Sequence[type[Kernel]]) -> list[Route]:
    return [
        Route(f"{op}.{kind.__name__}", "torch", (Stage("load", partial(_load, kind), ""),))
        for kind in kinds
    ]


OPS: dict[str, Any] = {"conv2d": conv2d, "upsample": upsample, "grid_sample": grid_sample}
FAULTY = families.FAULTY | {
    op: _routes(op, module.FAULTY) + families.FAULTY[op] for op, module in OPS.items()
}
CORRECT = families.CORRECT | {
    op: _routes(op, module.CORRECT) + families.CORRECT[op] for op, module in OPS.items()
}
BACKEND = Backend(
    "imitations",
    tuple(route for op in FAULTY for route in (*FAULTY[op], *CORRECT[op])),
    module="numpy",
    requirement="numpy",
    label=lambda: "NumPy imitations",
)
