"""The backends: those built in, and those that other packages offer by entry point."""

import functools
import importlib
from importlib.metadata import entry_points

from oracle.errors import UsageError
from oracle.route import Backend, Route

BUILT_IN = ("torch", "tensorflow", "onnxruntime", "tvm", "coreml", "litert")
# Built in too, but outside the extra `all`. `--backends all` takes them where they are installed.
OPTIONAL = ("openvino", "executorch", "coreai", "webgpu")


@functools.cache
def backends() -> dict[str, Backend]:
    names = (*BUILT_IN, *OPTIONAL)
    found = [importlib.import_module(f"{__name__}.{name}").BACKEND for name in names]
    for point in sorted(entry_points(group="oracle.backends")):
        try:
            found.append(point.load())
        except Exception as error:
            raise UsageError(f"the backend plugin {point.value} did not load: {error!r}") from error
    return {backend.name: backend for backend in found}


@functools.cache
def routes() -> dict[str, tuple[Backend, Route]]:
    return {route.name: (each, route) for each in backends().values() for route in each.routes}
