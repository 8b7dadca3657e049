"""A model's output in the form in which it is compared. Some right answers have several forms."""

import numpy as np

from oracle.core.verdict import Expected, Selection


def as_real(array: np.ndarray) -> np.ndarray:
    """Complex numbers as pairs on a last axis, which is how ONNX holds them."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def comparable(want: Expected, got: np.ndarray) -> np.ndarray:
    if want.value.dtype.kind == "f":
        got = as_real(got)
    if want.selection and got.size and got.shape == want.value.shape and got.dtype.kind in "iu":
        return _with_ties_resolved(want.selection, want.value, got)
    return got


def _with_ties_resolved(selection: Selection, right: np.ndarray, got: np.ndarray) -> np.ndarray:
    """Each index that selects as good a score as the right index does is replaced by that one."""
    scores, axis = selection.scores, selection.axis
    shape = [*scores.shape]
    shape[axis] = -1
    theirs, ours = got.reshape(shape), right.reshape(shape)
    inside = np.where((theirs >= 0) & (theirs < scores.shape[axis]), theirs, ours)
    chosen, best = (np.take_along_axis(scores, each, axis) for each in (inside, ours))
    slack = sum(np.take_along_axis(selection.bound, each, axis) for each in (inside, ours))
    with np.errstate(invalid="ignore"):
        tied = (chosen == best) | (np.abs(chosen - best) <= slack)
    distinct = np.diff(np.sort(theirs, axis), axis=axis).all(axis, keepdims=True)
    resolved = np.where(tied & distinct & (inside == theirs), ours, theirs)
    return resolved.reshape(got.shape).astype(got.dtype)
