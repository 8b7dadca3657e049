"""Write `run.py`, which calls the converted file as the model was called."""

import ast
import pprint
from collections.abc import Sequence
from typing import Any

from oracle.codegen.feeds import bound_arguments, feeds_of, value_at
from oracle.codegen.source import gather
from oracle.core.calling import Calling, Ports, Steps, path_text, steps_of
from oracle.core.fix import Place
from oracle.core.model import Piece
from oracle.route import Backend

HEAD = '''"""Run the converted model beside this file on {label}. This needs no oracle.

`load()` returns a function that takes the model's own arguments, as NumPy arrays.
"""
{imports}

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

# An input has its path among the arguments, its name or place in the file, its dtype and layout.
CALL = {call}


def load():
    run = open_file(os.path.dirname(os.path.abspath(__file__)))

    def model(*args, **keywords):
        arguments = bound_arguments(CALL, args, keywords)
        results = run(feeds_of(CALL, arguments))
{ending}

    return model
'''
# The most items of a list that may be left out of a result for being no tensors.
MOST_GAPS = 8


class RunScript:
    def __init__(self, calling: Calling | None, whole: Piece, ports: Ports) -> None:
        self._case = case = whole.case
        self._calling = calling or Calling.flat([*case.runs[0]])
        paths = [each.path for each in whole.reference.runs[0]]
        self._inputs = dict(zip(case.runs[0], ports.inputs, strict=True))
        self._outputs = dict(zip(paths, ports.outputs or range(len(paths)), strict=True))

    def places(self) -> tuple[list[Place], list[Place], list[Place]]:
        """The inputs, the outputs and the state, for `report.json`."""
        paths, written = self._calling.paths, self._calling.written
        return (
            [Place(path_text(paths[name]), port) for name, port in self._inputs.items()],
            [Place(f"output{path}", port) for path, port in self._results.items()],
            [Place(path_text(paths[name]), self._outputs[x]) for name, x in written.items()],
        )

    def text(self, backend: Backend) -> str:
        calling, case = self._calling, self._case
        inputs = [
            (calling.paths[name], port, case.runs[0][name].dtype.name, case.layouts.get(name, []))
            for name, port in self._inputs.items()
        ]
        call = {"parameters": calling.parameters, "inputs": inputs}
        call |= {
            "constants": calling.constants,
            "optional": calling.optional,
            "lengths": calling.lengths,
        }
        ending = [
            f"value_at(arguments, {calling.paths[name]!r})[...] = results[{self._outputs[path]!r}]"
            for name, path in calling.written.items()
        ]
        leaves = [(steps_of(path), f"results[{port!r}]") for path, port in self._results.items()]
        ending.append(f"return {_tree(leaves)}")
        assert backend.open_file is not None
        helpers = [bound_arguments, feeds_of, value_at]
        scope = {"open_file": backend.open_file} | {each.__name__: each for each in helpers}
        needed = (
            {"numbers": "from numpy import inf, nan"}
            if "inf" in str(call) or "nan" in str(call)
            else {}
        )
        gather(ast.parse(", ".join(scope)).body[0], scope, needed)
        imports = sorted(x for x in needed.values() if x.startswith(("import ", "from ")))
        head = HEAD.format(
            label=backend.name,
            imports="\n".join(dict.fromkeys(["import os", *imports])),
            call=pprint.pformat(call, width=100, sort_dicts=False),
            ending="\n".join(f"        {each}" for each in ending),
        )
        return "\n\n".join([head, *(f"{x}\n" for x in needed.values() if x not in imports)])

    @property
    def _results(self) -> dict[str, Any]:
        """Without the further outputs that hold state."""
        return {path: port for path, port in self._outputs.items() if steps_of(path) or not path}


def _tree(leaves: Sequence[tuple[Steps, str]]) -> str:
    """As code. An object becomes a dict, and an item that is no tensor becomes None."""
    if not leaves or not leaves[0][0]:
        return leaves[0][1] if leaves else "None"
    groups: dict[str | int, list[tuple[Steps, str]]] = {}
    for (first, *rest), text in leaves:
        groups.setdefault(first, []).append((rest, text))
    places = [key for key in groups if isinstance(key, int)]
    # Larger numbers are the keys of a dict.
    if len(places) == len(groups) and {*places} <= {*range(len(places) + MOST_GAPS)}:
        return f"[{', '.join(_tree(groups.get(each, [])) for each in range(max(places) + 1))}]"
    return f"{{{', '.join(f'{key!r}: {_tree(each)}' for key, each in groups.items())}}}"
