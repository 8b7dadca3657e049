"""The backends: those built in, and those that other packages offer by entry point."""

import functools
import importlib
from importlib.metadata import entry_points

from oracle.errors import UsageError
from oracle.route import Backend, Route

BUILT_IN = ("torch", "tensorflow", "onnxruntime", "tvm", "coreml", "litert")


@functools.cache
def backends() -> dict[str, Backend]:
    found = [importlib.import_module(f"{__name__}.{name}").BACKEND for name in BUILT_IN]
    for point in sorted(entry_points(group="oracle.backends")):
        try:
            found.append(point.load())
        except Exception as error:
            raise UsageError(f"the backend plugin {point.value} did not load: {error!r}") from error
    return {backend.name: backend for backend in found}


@functools.cache
def routes() -> dict[str, tuple[Backend, Route]]:
    return {route.name: (each, route) for each in backends().values() for route in each.routes}
