"""Faults that any op can have, planted in the source framework's own result."""

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from oracle.core.tree import leaves
from oracle.discovery.catalogue import built_in
from oracle.execute.canary import canary
from oracle.route import MODULES, Job, Route, Stage

Change = Callable[[ndarray], ndarray]
SPECS = {entry.spec.name: entry.spec for entry in built_in()}
# An op of each module of the catalogue, and of each error model: op -> the model that is tested.
FAMILIES = {
    **dict.fromkeys(("where", "permute", "gather", "pad1d", "diagonal"), "exact"),
    **dict.fromkeys(("slice_scatter", "getitem", "bitwise_xor", "pixel_shuffle"), "exact"),
    **dict.fromkeys(("conv2d", "conv3d", "linear", "keras_convolution"), "sum_of_products"),
    **dict.fromkeys(("avg_pool2d", "adaptive_avg_pool2d", "pad_pool_pattern"), "average"),
    "unbatched": "average",
    "ring_cache": "exact",
    **dict.fromkeys(("rotary_embedding", "in_place", "scalar_operator", "cond"), "formula"),
    **dict.fromkeys(("fft", "attention_pattern", "softmax"), "stable"),
    **dict.fromkeys(("cdist", "var", "rms_norm_pattern"), "norm"),
    **dict.fromkeys(("lstm", "conv_norm_activation"), "saturating"),
    "mul": "arithmetic",
    "pow": "power",
    "floor_divide": "quotient",
    "remainder": "remainder",
    "exp": "relative",
    "atan": "transcendental",
    "gelu": "gated",
    "layer_norm": "normalization",
    "upsample": "cubic",
    "upsample1d": "nearest",
    "grid_sample": "interpolation",
    "roi_align": "stable",
}


def scaled(y: ndarray) -> ndarray:
    """Too large by one part in 10,000."""
    return y * y.dtype.type(1 + 1e-4) if y.dtype.kind == "f" else y


def rounded_to_half(y: ndarray) -> ndarray:
    return y.astype("float16").astype(y.dtype) if y.dtype.kind == "f" else y


def last_element_lost(y: ndarray) -> ndarray:
    y = y.copy()
    y.reshape(-1)[-1:] = 0
    return y


def rotated(y: ndarray) -> ndarray:
    """Each element is written one place late."""
    return np.roll(y, 1)


def one_ulp_off(y: ndarray) -> ndarray:
    """Not a fault: every error model that allows rounding must allow this."""
    if y.dtype.kind != "f":
        return y
    towards = np.random.default_rng(0).choice([-np.inf, np.inf], y.shape).astype(y.dtype)
    return np.where(np.abs(y) < np.finfo(y.dtype).max, np.nextafter(y, towards), y)


def unchanged(y: ndarray) -> ndarray:
    return y


def _load(op: str, source: str, change: Change, _: None, job: Job) -> Any:
    framework = importlib.import_module(MODULES[source])
    tensor = framework.tensor if source == "torch" else framework.constant
    constants = {name: tensor(array) for name, array in job.constants.items()}

    def run(arrays: Sequence[ndarray]) -> list[ndarray]:
        results = job.call(framework, [*map(tensor, arrays)], constants)
        outputs = []
        for case, result in zip(job.cases, results if job.cases[1:] else [results], strict=True):
            # Only the cases of one error model are changed, so that it is the one that tells.
            planted = job.function is not canary.call(source).function and (
                SPECS[op].error_model(case.p) == FAMILIES[op]
            )
            arrays = [np.asarray(leaf.numpy()) for _, leaf in leaves(result, source)]
            outputs += map(change if planted else unchanged, arrays)
        return outputs

    return run


def _route(op: str, change: Change) -> Route:
    source: Any = "torch" if SPECS[op].torch else "tf"
    stage = Stage("load", partial(_load, op, source, change), "", needs=(MODULES[source],))
    return Route(f"{op}.{change.__name__}", source, (stage,))


def _faults(op: str) -> list[Change]:
    # A floored quotient is a small whole number, which float16 holds exactly.
    of_floats = {"bitwise_xor": [], "floor_divide": [scaled]}.get(op, [scaled, rounded_to_half])
    return [*of_floats, last_element_lost, rotated]


FAULTY = {op: [_route(op, fault) for fault in _faults(op)] for op in FAMILIES}
CORRECT = {
    op: [_route(op, unchanged if model in ("exact", "nearest") else one_ulp_off)]
    for op, model in FAMILIES.items()
}
