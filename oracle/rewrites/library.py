"""Find the rewrites: the user's own, and then ours."""

import importlib
import pkgutil
from collections.abc import Sequence

from oracle.core.rewrite import Rewrite
from oracle.discovery.sources import Source, defined_in
from oracle.errors import UsageError
from oracle.judge.exceptions import summary
from oracle.rewrites import aten, tf

# By the kind of graph. Each imports its framework, so only one kind is loaded.
MODULES = {
    "aten": [each.name for each in pkgutil.iter_modules(aten.__path__, f"{aten.__name__}.")],
    "tf": [each.name for each in pkgutil.iter_modules(tf.__path__, f"{tf.__name__}.")],
    "onnx": ["oracle.rewrites.onnx_ops"],
}


def rewrites_for(graph: str, own: Sequence[Source] = ()) -> dict[str, Rewrite]:
    """By name, from the cheapest. One of the user's takes the place of ours of the same name."""
    ours = [importlib.import_module(name) for name in MODULES[graph]]
    built_in = [x for module in ours for x in vars(module).values() if isinstance(x, Rewrite)]
    found: dict[str, Rewrite] = {}
    for each in (*map(_users, own), sorted(built_in, key=lambda each: each.order)):
        found |= {x.name: x for x in each if x.name not in found and x.graph == graph}
    return found


def _users(source: Source) -> list[Rewrite]:
    try:
        found = defined_in(source, Rewrite)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{source.path}: {summary(error)}") from None
    if not found:
        raise UsageError(f"{source.path} has no rewrite: decorate a function with @oracle.rewrite")
    return found
