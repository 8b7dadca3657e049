"""Answer one request."""

import gc
import importlib
import importlib.util
import os
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from oracle.backends import backends
from oracle.core.host import this_cpu
from oracle.discovery.sources import spec_in
from oracle.errors import UsageError
from oracle.frameworks.gpu_adapter import use_an_adapter
from oracle.frameworks.kernel_libraries import kernel_libraries
from oracle.frameworks.reference import compute_reference
from oracle.judge.exceptions import describe
from oracle.stages.onnx_tests import as_tests, as_text
from oracle.stages.torch_private import EXPORTER, speed_up_exports
from oracle.worker import messages
from oracle.worker.edit import about_rewrites
from oracle.worker.generate import generate
from oracle.worker.graphs import about_graphs
from oracle.worker.model import about_model
from oracle.worker.run_route import run_route

# What these raise is a fault of a spec or a stage, and no bad input.
OF_A_SPEC = messages.Run | messages.ReferenceRequest


def answer(request: messages.Request, progress: Callable[[messages.Step], None]) -> messages.Reply:
    case = None
    try:
        if isinstance(request, messages.Run):
            return run_route(request, progress)
        if isinstance(request, messages.Edit | messages.WriteScript):
            return about_rewrites(request)
        if isinstance(request, messages.Generate):
            return generate(request)
        if isinstance(request, messages.GraphRequest):
            return about_graphs(request)
        if isinstance(request, messages.SplitOnnx):
            return messages.Folders([*as_tests(request.model, request.cases, request.references)])
        if isinstance(request, messages.OnnxText):
            return messages.Text(as_text(request.model))
        if not isinstance(request, messages.ReferenceRequest):
            return about_model(request, progress)
        spec = spec_in(request.source, request.op)
        references = []
        for case in range(len(request.cases)):
            references.append(
                compute_reference(spec, request.cases[case], request.framework, request.eager)
            )
        return messages.ReferenceReply(references)
    except Exception as error:
        if isinstance(error, UsageError) and not isinstance(request, OF_A_SPEC):
            return messages.BadModel(str(error))
        return messages.OracleFault(describe(error), case)


def prepare(request: messages.Prepare) -> messages.Ready | messages.BadModel:
    packages = sorted({module.partition(".")[0] for module in request.modules})
    missing = [name for name in packages if importlib.util.find_spec(name) is None]
    try:
        adapter = use_an_adapter() if request.finds_gpu and not missing else None
    except UsageError as error:
        return messages.BadModel(str(error))
    if missing or not request.imports:
        return messages.Ready({}, "", missing)
    os.environ.update(request.variables)
    # Garbage collections during imports find nothing, and take a quarter of their time.
    gc.disable()
    for module in request.modules:
        importlib.import_module(module)
    # Done here, so that a fork which replaces a crashed one need not do it again.
    for route in backends()[request.backend].routes if request.backend else ():
        for stage in route.stages if route.needs == request.modules else ():
            stage.speed_up()
    if EXPORTER in sys.modules:
        # The forks that load and rewrite a model run no stage.
        speed_up_exports()
    gc.freeze()
    gc.enable()
    versions = {name: str(getattr(sys.modules[name], "__version__", "")) for name in packages}
    versions = {name: version for name, version in versions.items() if version}
    versions |= {"numpy": sys.modules["numpy"].__version__, "python": platform.python_version()}
    versions["platform"] = f"{platform.system()} {platform.machine()}"
    host = this_cpu()
    host.libraries = kernel_libraries(packages)
    host.libraries |= {"webgpu": [adapter.library]} if adapter else {}
    if not request.backend:
        return messages.Ready(versions, "", [], host)
    backend = backends()[request.backend]
    # A module that has no version of its own is named by its distribution.
    own = versions.get(backend.module, "")
    with suppress(PackageNotFoundError):
        own = own or version(backend.module)
    if own:
        versions[backend.module] = own
    return messages.Ready(
        {"version": own} | versions, backend.label(), [], host, [str(adapter)] if adapter else []
    )
