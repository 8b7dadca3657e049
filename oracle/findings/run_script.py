"""Write `run.py`, which calls the converted file as the model was called."""

import ast
import pprint
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracle.codegen.feeds import bound_arguments, feeds_of, value_at
from oracle.codegen.source import gather
from oracle.core.calling import Calling, Ports, Steps, path_text, steps_of
from oracle.core.case import Carried
from oracle.core.fix import Place
from oracle.core.model import Piece
from oracle.route import Backend, Route

HEAD = '''"""Run the converted model beside this file on {label}. This needs no oracle.

`load()` returns a function that takes the model's own arguments, as NumPy arrays.
"""
{imports}

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

# An input has its path among the arguments, its name or place in the file, its dtype, its layout,
# its shape with None for a dynamic size, and the dtype that the runtime holds it in.
CALL = {call}

'''
STATELESS = """
def load():
    run = open_file(os.path.dirname(os.path.abspath(__file__)))

    def model(*args, **keywords):
        arguments = bound_arguments(CALL, args, keywords)
        results = run(feeds_of(CALL, arguments))
{ending}

    return model
"""
WITH_STATE = '''
def load():
    """The function keeps the model's state from one call to the next. `load()` starts afresh."""
    folder = os.path.dirname(os.path.abspath(__file__))
    run = open_file(folder)
    # By the file's inputs. The runtime keeps any other state itself.
    state = {{port: np.load(f"{{folder}}/state/{{name}}.npy") for name, port in {inputs}.items()}}

    def model(*args, **keywords):
        arguments = bound_arguments(CALL, args, keywords)
        results = run(feeds_of(CALL, arguments) | state)
        state.update({{port: np.array(results[new]) for port, new in {outputs}.items()}})
{ending}

    return model
'''
# The most items of a list that may be left out of a result for being no tensors.
MOST_GAPS = 8


class RunScript:
    def __init__(self, calling: Calling | None, whole: Piece, ports: Ports) -> None:
        self._case = case = whole.case
        self._kept = [each for each in case.carried if each.own]
        own = [name for name in case.runs[0] if all(name != each.input for each in self._kept)]
        self._calling, self._own = calling or Calling.flat(own), own
        paths = [each.path for each in whole.reference.runs[0]]
        self._inputs = dict(zip(case.runs[0], ports.inputs, strict=True))
        self._outputs = dict(zip(paths, ports.outputs or range(len(paths)), strict=True))

    def places(self) -> tuple[list[Place], list[Place], list[Place]]:
        """The inputs, the outputs and the state, for `report.json`."""
        paths, outputs = self._calling.paths, [*self._outputs.values()]
        return (
            [Place(path_text(paths[name]), self._inputs[name]) for name in self._own],
            [Place(f"output{path}", port) for path, port in self._results.items()],
            [
                Place(x.own or path_text(paths[x.input]), outputs[x.output], self._inputs[x.input])
                for x in self._case.carried
            ],
        )

    def first_state(self) -> dict[str, np.ndarray]:
        """By the name of its file: each state that the caller must pass at the first call."""
        return {f"state/{x.input}.npy": self._case.runs[0][x.input] for x in self._passed}

    @property
    def _passed(self) -> list[Carried]:
        return [each for each in self._kept if self._inputs[each.input] is not None]

    def text(self, backend: Backend, route: Route) -> str:
        calling, open_file = self._calling, route.open_file or backend.open_file
        inputs = [self._input(name, route) for name in self._inputs if name in self._own]
        call = {"parameters": calling.parameters, "inputs": inputs}
        call |= {
            "constants": calling.constants,
            "optional": calling.optional,
            "lengths": calling.lengths,
            "key_orders": calling.key_orders,
        }
        ending = [
            f"value_at(arguments, {calling.paths[name]!r})[...] = results[{self._outputs[path]!r}]"
            for name, path in calling.written.items()
        ]
        leaves = [(steps_of(path), f"results[{port!r}]") for path, port in self._results.items()]
        ending.append(f"return {_tree(leaves)}")
        assert open_file is not None
        helpers = [bound_arguments, feeds_of, value_at]
        scope = {"open_file": open_file} | {each.__name__: each for each in helpers}
        needed = (
            {"numbers": "from numpy import inf, nan"}
            if "inf" in str(call) or "nan" in str(call)
            else {}
        )
        gather(ast.parse(", ".join(scope)).body[0], scope, needed)
        imports = sorted(x for x in needed.values() if x.startswith(("import ", "from ")))
        outputs = [*self._outputs.values()]
        head = (HEAD + (WITH_STATE if self._kept else STATELESS)).format(
            inputs={x.input: self._inputs[x.input] for x in self._passed},
            outputs={self._inputs[x.input]: outputs[x.output] for x in self._passed},
            label=backend.name,
            imports="\n".join(dict.fromkeys(["import os", *imports])),
            call=pprint.pformat(call, width=100, sort_dicts=False),
            ending="\n".join(f"        {each}" for each in ending),
        )
        return "\n\n".join([head, *(f"{x}\n" for x in needed.values() if x not in imports)])

    def _input(self, name: str, route: Route) -> tuple[Any, ...]:
        """Its entry in `CALL`."""
        case, dtype = self._case, self._case.runs[0][name].dtype.name
        dynamic = dict(case.symbols.get(name, ()))
        sizes = zip(*(run[name].shape for run in case.runs), strict=False)
        shape = [None if i in dynamic or len({*x}) > 1 else x[0] for i, x in enumerate(sizes)]
        path, layout = self._calling.paths[name], case.layouts.get(name, [])
        return path, self._inputs[name], dtype, layout, shape, route.narrows.get(dtype, dtype)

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
