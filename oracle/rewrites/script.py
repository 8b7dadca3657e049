"""Write `fix.py`: the rewrites' own source, and the functions that apply them."""

import ast
import importlib
import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oracle.codegen.source import gather
from oracle.core.change import Change, Reached
from oracle.core.rewrite import Rewrite
from oracle.frameworks.torch_libraries import load_program
from oracle.rewrites.applied import Expected, apply_rounds


class Template(NamedTuple):
    # The module whose functions apply the rewrites.
    module: str
    fix: str
    main: str


TEMPLATES = {
    "torch": Template(
        "oracle.rewrites.torch_program",
        '''def fix(program):
    """Given what `torch.export.export` returns, the mended program."""
    return apply_rounds(functional(program), rewrite_program, ROUNDS, EXPECTED)''',
        "torch.export.save(fix(load_program(source)), target)",
    ),
    "tf": Template(
        "oracle.rewrites.tf_graph",
        '''def fix(model):
    """Given a Keras model, or a `tf.function` with an `input_signature`, the mended function."""
    return rewrite_function(as_function(model), ROUNDS, EXPECTED)''',
        "save_function(fix(load_model(source)), target)",
    ),
    "onnx": Template(
        "oracle.rewrites.onnx_model",
        '''def fix(model):
    """Given an `onnx.ModelProto`, the mended one."""
    return apply_rounds(model, rewrite_model, ROUNDS, EXPECTED)''',
        "save_model(fix(onnx.load(source)), target)",
    ),
}
UNCHANGED = 'def fix(program):\n    """The graph needs no change."""\n    return program'
HEAD = '''"""The changes that `oracle fix` made, which report.txt explains. This needs no oracle.

Call `fix` in your own export script, or run: python fix.py ORIGINAL MENDED
It raises a ValueError if a change does not apply to the model that it is given.
"""
from __future__ import annotations

import sys'''
EXPECTED = """# For each round and op: how many nodes the original had, and which were changed.
EXPECTED = ["""
MAIN = """if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python fix.py ORIGINAL MENDED")
    source, target = sys.argv[1:]
    """


def fix_script(
    source: str,
    rounds: Sequence[Sequence[Change]],
    functional: bool,
    rewrites: Mapping[str, Rewrite],
    reached: Sequence[Reached] = (),
) -> str:
    """`reached` is what each round did. Without it, a change need only apply to some node."""
    template = TEMPLATES[source]
    if source == "torch" and not functional:
        template = template._replace(fix=UNCHANGED)
    needed: dict[str, str] = {}
    scope = vars(importlib.import_module(template.module))
    scope = scope | {"apply_rounds": apply_rounds, "load_program": load_program}
    adapter = ["on_arguments"] if source == "torch" and rounds else []
    for statement in ast.parse("\n".join([template.fix, template.main, *adapter])).body:
        gather(statement, scope, needed)
    for name in dict.fromkeys(change.rewrite for changes in rounds for change in changes):
        _add(rewrites[name], needed)
    listed = ["ROUNDS = ["]
    for changes in rounds:
        listed.append("    [")
        for change in changes:
            listed.append(f"        ({_listed(rewrites[change.rewrite], list(change.calls))}),")
        listed.append("    ],")
    imports = [text for text in needed.values() if text.startswith(("import ", "from "))]
    parts = [text for text in needed.values() if text not in imports]
    pairs = itertools.zip_longest(rounds, reached)
    expected = [f"    {_expected(*each)!r}," for each in pairs]
    parts += ["\n".join([*listed, "]", EXPECTED, *expected, "]"])]
    parts += [template.fix, MAIN + template.main]
    return "\n\n\n".join(["\n".join([HEAD, *sorted(imports)]), *parts]) + "\n"


def _listed(rewrite: Rewrite, calls: list[str]) -> str:
    """A change, as the function that applies those of its kind of graph takes it."""
    if rewrite.graph != "aten":
        return f"{rewrite.name}, {calls!r}, {rewrite.reads!r}"
    if rewrite.on_node:
        return f"{rewrite.name}, {calls!r}"
    return f"on_arguments({rewrite.name}, {rewrite.reads!r}), {calls!r}"


def _expected(changes: Sequence[Change], reached: Reached | None) -> Expected:
    ops: dict[str, dict[str, Any]] = {}
    for op in dict.fromkeys(each.op for each in changes):
        names = " or ".join(dict.fromkeys(each.rewrite for each in changes if each.op == op))
        if reached is None:
            ops[op] = {"changes": names, "nodes": None, "changed": []}
        elif changed := [place for place, yes in enumerate(reached.get(op, ())) if yes]:
            ops[op] = {"changes": names, "nodes": len(reached[op]), "changed": changed}
    return ops


def _add(rewrite: Rewrite, needed: dict[str, str]) -> None:
    name, own = rewrite.name, dict[str, str]()
    gather(ast.parse(name).body[0], {name: rewrite.function}, own)
    comment = textwrap.fill(rewrite.summary, 98, initial_indent="# ", subsequent_indent="# ")
    if any(needed.get(each, text) != text for each, text in own.items()):
        # Two files use one name for different things, so this one gets a scope of its own.
        inside = textwrap.indent("\n".join([*own.values(), f"return {name}"]), "    ")
        own = {name: f"def make_{name}():\n{inside}\n{name} = make_{name}()"}
    needed |= own | {name: f"{comment}\n{own[name]}".lstrip()}
