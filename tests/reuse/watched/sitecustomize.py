"""Makes imports fail, and plants a fault in ONNX Runtime, as two variables ask."""

import os
import sys

FORBIDDEN = os.environ.get("FORBIDDEN_IMPORTS", "").split()


def watch(event, arguments):
    if event != "import":
        return
    if arguments[0].partition(".")[0] in FORBIDDEN:
        raise ImportError(f"{arguments[0]} was imported")
    module = sys.modules.get("onnxruntime.capi.onnxruntime_inference_collection")
    if os.environ.get("PLANTED_IN_RUNTIME") and hasattr(module, "InferenceSession"):
        module.InferenceSession.run = lambda *given: [*map(halved, module.Session.run(*given))]


def halved(result):
    """The canary's result is left as it is."""
    return result if result.shape == (2, 3) or result.dtype.kind != "f" else result / 2


sys.addaudithook(watch)
