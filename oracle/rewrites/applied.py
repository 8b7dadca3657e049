"""Hold `fix.py` to the nodes that `oracle fix` changed. `fix.py` holds these functions too."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

# An op -> each of its nodes, in a fixed order -> whether a change has replaced that node.
Log = dict[str, dict[Any, bool]]
# An op -> "changes": their names; "nodes": how many the model had, or None if that is not known;
# "changed": the places among those that were replaced.
Expected = Mapping[str, Mapping[str, Any]]

NOT_APPLIED = (
    "The change {changes} does not apply to this model: {why}. The converted model could be wrong. "
    "Run `oracle fix` on this model, with these sizes and dtypes, and use the new fix.py."
)


def apply_rounds(
    model: Any, rewrite: Callable[..., Any], rounds: Sequence[Any], expected: Sequence[Expected]
) -> Any:
    """The model after each round of changes. Raises if a change misses a node that it is for."""
    for changes, ops in zip(rounds, expected, strict=True):
        log: Log = {}
        model = rewrite(model, changes, log=log)
        for op, original in ops.items():
            if why := why_missed(op, log.get(op, {}), original):
                raise ValueError(NOT_APPLIED.format(changes=original["changes"], why=why))
    return model


def why_missed(op: str, nodes: Mapping[Any, bool], original: Mapping[str, Any]) -> str:
    """Empty if every node that needs the change has had it."""
    if not nodes:
        return f"it has no {op}"
    names = list(nodes)
    if original["nodes"] == len(names):
        # The original's other nodes were right as they were, so they may be left here too.
        needed = [names[place] for place in original["changed"]]
    elif original["nodes"] is None and any(nodes.values()):
        needed = []
    else:
        # In another graph, nothing tells which of the nodes may be left.
        needed = names
    if left := [str(name) for name in needed if not nodes[name]]:
        return f"it leaves {op} as it is at {', '.join(left[:5])}"
    return ""
