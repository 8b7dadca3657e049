"""What a lossy model's outputs have lost, in figures that a person can decide on."""

from collections.abc import Sequence

import numpy as np

from oracle.core.calling import steps_of
from oracle.core.model import Arrays
from oracle.core.quantisation import OutputLoss
from oracle.judge.quanta import LARGEST_ERROR, relative_error

# Two tensors that have nothing to do with each other can be this close.
RUINOUS_ERROR = 0.5
# Logits are ruined too where fewer than this share of at least so many rows keep their largest.
RUINOUS_AGREEMENT, LEAST_ROWS = 0.5, 8
CACHES = ("present", "past_key_values")


def unpadded(inputs: Arrays, path: str, shape: tuple[int, ...]) -> np.ndarray | None:
    """Where an output has the positions that `attention_mask` keeps. None if it has no others."""
    mask, steps = inputs.get("attention_mask"), steps_of(path)
    is_decoded = "decoder_input_ids" in inputs and "encoder" not in path
    if mask is None or mask.ndim != 2 or mask.all() or len(shape) < 3 or is_decoded:
        return None
    is_cached = len(shape) == 4 and bool(steps) and steps[0] in CACHES
    axis = 2 if is_cached else 1
    # With a cache, the mask covers earlier tokens too.
    lengths = [x.shape[1] for x in (mask, inputs.get("input_ids", mask)) if x.ndim == 2]
    fits = shape[axis] <= mask.shape[1] if is_cached else shape[axis] in lengths
    if shape[0] != len(mask) or not fits:
        return None
    others = [each for each in range(1, len(shape)) if each != axis]
    kept = mask[:, mask.shape[1] - shape[axis] :] != 0
    return np.broadcast_to(np.expand_dims(kept, others), shape)


def loss_of(
    path: str, pairs: Sequence[tuple[np.ndarray, np.ndarray]], is_alone: bool
) -> OutputLoss:
    """`pairs` has the file's values and the source's, for each run. Each is rows of numbers."""
    steps = steps_of(path)
    name = f"output{path}"
    loss = OutputLoss(
        name, LARGEST_ERROR, is_state=bool(path) and (not steps or steps[0] in CACHES)
    )
    if any(got.shape != right.shape for got, right in pairs):
        return loss
    got, right = (np.concatenate([each[side].ravel() for each in pairs]) for side in (0, 1))
    if right.dtype.kind != "f":
        loss.error = float(np.mean(got != right)) if right.size else 0.0
        return loss
    loss.error, finite = relative_error(got, right), np.isfinite(right)
    got, right = got[finite].astype(np.float64), right[finite].astype(np.float64)
    if np.isfinite(got).all() and got.any() and right.any():
        loss.cosine = float(got @ right / (np.linalg.norm(got) * np.linalg.norm(right)))
    if ("logits" in path or is_alone) and all(right.shape[1] > 1 for _, right in pairs):
        same = np.concatenate([got.argmax(1) == right.argmax(1) for got, right in pairs])
        loss.agreement, loss.rows = (float(same.mean()), same.size) if same.size else (None, 0)
    return loss


def as_rows(array: np.ndarray, kept: np.ndarray | None) -> np.ndarray:
    """Along its last axis, without the padded ones."""
    if not array.size:
        return array.reshape(0, 1)
    width = array.shape[-1] if array.ndim else 1
    return (array if kept is None or kept.shape != array.shape else array[kept]).reshape(-1, width)


def deviations(got: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The typical error and the largest one, each over the typical right value."""
    if got.shape != right.shape:
        return LARGEST_ERROR, LARGEST_ERROR
    finite = np.isfinite(right)
    got, right = got[finite].astype(np.float64), right[finite].astype(np.float64)
    size = float(np.sqrt(np.mean(np.square(right)))) if right.any() else 1.0
    largest = float(np.nan_to_num(np.abs(got - right), nan=np.inf).max(initial=0)) / size
    return relative_error(got, right), min(largest, LARGEST_ERROR)


def why_too_lossy(outputs: Sequence[OutputLoss], metric: float | None, limit: float | None) -> str:
    """Empty if the loss is acceptable. `limit` is for the `metric`, or else for each error."""
    results = [each for each in outputs if not each.is_state] or outputs
    for each in results:
        if each.error >= RUINOUS_ERROR:
            how = "not finite" if each.cosine is None and each.error == LARGEST_ERROR else ""
            return f"{each.name} is ruined: it is {how or f'off by {each.error:.0%}'}"
        is_named = "logits" in each.name and each.rows >= LEAST_ROWS
        if is_named and each.agreement is not None and each.agreement < RUINOUS_AGREEMENT:
            return (
                f"{each.name} is ruined: only {each.agreement:.0%} of its rows keep their largest"
            )
    if limit is None:
        return ""
    if metric is not None:
        return "" if metric <= limit else f"your metric is {metric:.4g}, and --max-loss {limit:g}"
    worst = max(results, key=lambda each: each.error)
    if worst.error > limit:
        return f"{worst.name} is off by {worst.error:.4g}, and --max-loss is {limit:g}"
    return ""
