"""`oracle check` as an assertion. NumPy and the frameworks are imported only when it is called."""

import os
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oracle.errors import UsageError


def assert_equivalent(
    model: Any,
    inputs: Any = None,
    *,
    backends: str | Sequence[str],
    routes: str | Sequence[str] | None = None,
    dynamic: int | str | Sequence[int | str] = (),
    report: str | os.PathLike[str] | None = None,
) -> None:
    """Raise AssertionError, naming the blockers, unless the model is equivalent on every route.

    `model` is a torch module, or anything that `oracle check` takes. `inputs` is a dict of arrays
    or the path of an `.npz`; for a module it may also be a tensor or a tuple of them. `dynamic`
    lists axes of every input, or "input:axis". Bad input raises ValueError.
    """
    __tracebackhide__ = True
    from oracle.frameworks import torch_export
    from oracle.generate import model_inputs
    from oracle.report import check_text
    from oracle.runs.check import Check, parse_dynamic

    def listed(value: Any) -> str:
        return ",".join(map(str, [value] if isinstance(value, str | int) else value))

    folder = None if report is None else Path(report)
    with tempfile.TemporaryDirectory(prefix="oracle-") as temporary:
        try:
            axes = parse_dynamic([listed(dynamic)])
            given = (
                model_inputs.read(Path(inputs)) if isinstance(inputs, str | os.PathLike) else inputs
            )
            if not isinstance(model, str | os.PathLike):
                if not hasattr(model, "forward") or given is None:
                    raise UsageError("pass a torch module with its inputs, or the path of a model")
                given, positional = torch_export.named(model, given)
                torch_export.save(model, given, positional, axes, Path(temporary, "model.pt2"))
                model = Path(temporary, "model.pt2")
            elif given is not None:
                if not isinstance(given, dict):
                    raise UsageError("the inputs of a model's file are a dict, by their names")
                given = {name: torch_export.array(name, value) for name, value in given.items()}
            chosen = None if routes is None else listed(routes)
            check = Check(os.fspath(model), listed(backends), chosen, given, axes, folder)
            matrix = check.run(temporary)
        except UsageError as error:
            raise ValueError(str(error)) from None
    if not check_text.is_equivalent(matrix):
        raise AssertionError("\n".join(check_text.lines(matrix, folder)))
    for note in matrix.notes:
        warnings.warn(note, stacklevel=2)
