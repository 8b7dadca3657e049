"""Compare one run's outputs with the right answers: structure, shape, dtype, then values."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from oracle.core.verdict import Difference, Element, Expected, Verdict
from oracle.judge.model_outputs import comparable
from oracle.judge.rows import arranged

# A bound above this share of the output's typical size would let plain mistakes through.
WIDEST_BOUND = 0.25
WINDOW = (6, 8)


def compare(
    expected: Sequence[Expected], actual: Sequence[np.ndarray], narrows: Mapping[str, str]
) -> Verdict:
    """`narrows` maps a dtype to the one that the backend documents in its place."""
    if len(expected) != len(actual):
        message = f"expected {len(expected)} outputs, got {len(actual)}"
        return Verdict(outcome="structure", message=message)
    if any(each.rows for each in expected):
        return _compare_sets(expected, actual, narrows)
    pairs = [(want, comparable(want, got)) for want, got in zip(expected, actual, strict=True)]
    for want, got in pairs:
        if got.shape != want.value.shape:
            message = f"output{want.path}: expected shape {want.value.shape}, got {got.shape}"
            return Verdict(outcome="shape", message=message)
    for want, got in pairs:
        # A converter that holds float64 as float32 may lower that to float16 too.
        narrow = narrows.get(want.dtype, want.dtype)
        if got.dtype.name not in (want.dtype, narrow, narrows.get(narrow)):
            message = f"output{want.path}: expected dtype {want.dtype}, got {got.dtype}"
            return Verdict(outcome="dtype", message=message)
    return combine([_values(output, *pair) for output, pair in enumerate(pairs)])


def _compare_sets(
    expected: Sequence[Expected], actual: Sequence[np.ndarray], narrows: Mapping[str, str]
) -> Verdict:
    wanted, ordered = [replace(each, rows=None) for each in expected], [*actual]
    # A repro script compares by place, so a failure keeps the element that this finds.
    by_place, problems = compare(wanted, actual, narrows), []
    for group in {each.rows.group: each.rows for each in expected if each.rows}.values():
        places = [i for i, x in enumerate(expected) if x.rows and x.rows.group == group.group]
        wants, gots, problem = arranged(
            [wanted[i] for i in places], [actual[i] for i in places], group
        )
        for place, want, got in zip(places, wants, gots, strict=True):
            wanted[place], ordered[place] = want, got
        problems += [f"output{expected[places[0]].path}, as a set: {problem}"] if problem else []
    verdict = compare(wanted, ordered, narrows)
    if not (problems or verdict.failed):
        return verdict
    message = problems[0] if problems else verdict.message
    return replace(by_place if by_place.failed else Verdict("structure"), message=message)


def combine(verdicts: Sequence[Verdict]) -> Verdict:
    """A failure if there is one; a pass only if every part passed."""
    for verdict in sorted(verdicts, key=lambda each: not each.failed):
        if verdict.outcome != "pass":
            return verdict
    return Verdict(
        outcome="pass",
        worst=max((verdict.worst for verdict in verdicts), default=0.0),
        compared=sum(verdict.compared for verdict in verdicts),
        loss=max((each.loss for each in verdicts if each.loss is not None), default=None),
        notes=sorted({note for verdict in verdicts for note in verdict.notes}),
    )


def fits(array: np.ndarray, dtype: str) -> bool:
    """Whether integers survive a narrowing to `dtype`."""
    return array.dtype.kind not in "iu" or np.array_equal(array, array.astype(dtype))


def _values(output: int, want: Expected, got: np.ndarray) -> Verdict:
    if not fits(want.value, got.dtype.name):
        return Verdict(outcome="unverified", message=f"the result does not fit in {got.dtype}")
    with np.errstate(all="ignore"):
        if (want.dtype, got.dtype.name) == ("float64", "float32"):
            # Bounds are multiples of the unit roundoff, and this backend documents a coarser one.
            ratio = float(np.finfo("float32").eps) / float(np.finfo("float64").eps)
            want = replace(want, bound=np.asarray(want.bound * ratio))
        share = _share(want.value, got, want.bound)
        if not (share <= 1).all():
            # The error is that against the float64 value, unless only another answer admits it.
            others = [_share(answer, got, want.bound) for answer in want.alternatives]
            share = np.where(share <= 1, share, np.minimum.reduce([share, *others]))
        share = np.where(np.isfinite(want.bound), share, 0.0)
        unverifiable = _unverifiable(want)
    wrong = share > 1
    if wrong.any():
        return _wrong(output, want, got, share, unverifiable)
    if unverifiable.sum() * 2 > unverifiable.size:
        message = "the error bound is too wide to detect a fault, or intermediates may overflow"
        return Verdict(outcome="unverified", message=message)
    notes = (
        ["some elements could not be verified: their bound is too wide"]
        if unverifiable.any()
        else []
    )
    compared = int((~unverifiable & (want.value == want.value)).sum())
    worst = float(share[~unverifiable].max(initial=0))
    return Verdict(outcome="pass", worst=worst, compared=compared, notes=notes)


def _share(answer: np.ndarray, got: np.ndarray, bound: np.ndarray) -> np.ndarray:
    """Each element's error over its bound."""
    if answer.dtype.kind != "f":
        return np.where(answer == got, 0.0, np.inf)
    # Rounding first makes a result beyond the dtype's range expect infinity.
    same = (answer.astype(got.dtype) == got) | (np.isnan(answer) & np.isnan(got))
    finite = np.isfinite(answer) & np.isfinite(got)
    error = np.abs(got.astype(np.float64) - answer)
    share = np.where(finite, error / bound, np.inf)
    return np.where(same & ~(share <= 1), 0.0, share)


def _unverifiable(want: Expected) -> np.ndarray:
    """The elements on which a pass would mean nothing."""
    unbounded = ~np.isfinite(want.bound)
    if want.value.dtype.kind != "f":
        return unbounded
    finite = np.isfinite(want.value)
    size = np.where(finite, np.abs(want.value), 0)
    typical = size.mean() if size.any() else np.inf
    return unbounded | finite & (want.bound > WIDEST_BOUND * np.maximum(size, typical))


def _wrong(
    output: int, want: Expected, got: np.ndarray, share: np.ndarray, unverifiable: np.ndarray
) -> Verdict:
    wrong = share > 1
    at = tuple(int(i) for i in np.unravel_index(share.argmax(), share.shape))
    message = (
        f"output{want.path}: {wrong.sum()} of {wrong.size} elements are wrong; at {list(at)} "
        f"expected {_number(want.value[at])} ± {want.bound[at]:.2g}, got {_number(got[at])}"
    )
    window: list[int | slice] = list(at)
    for axis, span in zip((-1, -2), WINDOW[::-1], strict=True):
        if -axis <= len(at):
            start = max(min(at[axis] - span // 2, share.shape[axis] - span), 0)
            window[axis] = slice(start, min(start + span, share.shape[axis]))

    def rows(array: np.ndarray) -> np.ndarray:
        return np.atleast_2d(array[tuple(window)])

    spelled = (f"{i.start}:{i.stop}" if isinstance(i, slice) else str(i) for i in window)
    difference = Difference(
        output=f"output{want.path}",
        window=f"[{', '.join(spelled)}]",
        expected=[[*map(_number, row)] for row in rows(want.value)],
        actual=[[*map(_number, row)] for row in rows(got)],
        marks=[
            "".join(row) for row in rows(np.where(wrong, "x", np.where(unverifiable, "?", ".")))
        ],
    )
    element = Element(output, at, repr(want.value[at].item()), float(want.bound[at]))
    size = _error_size(want.value.astype("float64"), got.astype("float64"), wrong)
    return Verdict("value", "", message, difference=difference, element=element, error_size=size)


def _error_size(right: np.ndarray, got: np.ndarray, wrong: np.ndarray) -> float | None:
    finite = wrong & np.isfinite(right) & np.isfinite(got)
    if not finite.any():
        return None
    # Halved, so that the difference of the largest floats is finite.
    error = float(np.abs(right[finite] / 2 - got[finite] / 2).max())
    size = 2 * (error / (float(np.abs(right[np.isfinite(right)]).max()) or 2 * error))
    return float(f"{min(size, 1e30):.3g}")


def _number(value: np.generic) -> str:
    return f"{value:.7g}" if value.dtype.kind == "f" else str(value)
