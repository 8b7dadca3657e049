"""Several cases as one, for a file that holds the graphs of them all."""

from collections.abc import Sequence

from msgspec.structs import replace

from oracle.core.case import Case, name_in_pack
from oracle.core.verdict import Reference


def joined(pack: Sequence[tuple[Case, Reference]]) -> tuple[Case, Reference]:
    """Its inputs have the names that a job of these cases gives them. Each has as many runs."""
    if len(pack) == 1:
        return pack[0]
    first = pack[0][0]
    whole = Case(first.params, {}, [{} for _ in first.runs])
    for place, (case, _) in enumerate(pack):
        for run, inputs in zip(whole.runs, case.runs, strict=True):
            run |= {name_in_pack(name, place): array for name, array in inputs.items()}
        whole.layouts |= {name_in_pack(name, place): x for name, x in case.layouts.items()}
        whole.symbols |= {
            name_in_pack(name, place): [
                (axis, name_in_pack(symbol, place)) for axis, symbol in axes
            ]
            for name, axes in case.symbols.items()
        }
    runs = [
        [expected for own in run for expected in own]
        for run in zip(*(reference.runs for _, reference in pack), strict=True)
    ]
    numbered = [[replace(x, path=f"[{place}]") for place, x in enumerate(run)] for run in runs]
    return whole, replace(pack[0][1], runs=numbered)
