"""Each Python with this folder on its path loads this. It stops and logs any use of a network."""

import os
import sys

EVENTS = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "urllib.Request")


def _note(text):
    with open(os.environ["WATCHED_LOG"], "a") as log:
        print(text, file=log)


def _watch(event, arguments):
    if event in EVENTS:
        _note(f"network: {event} {arguments}")
        raise OSError("the tests allow no network")
    # `importlib.import_module` raises no event for the package itself, only for what that imports.
    package = arguments[0].partition(".")[0] if event == "import" else ""
    if package in ("openvino", "onnxruntime"):
        names = ("OPENVINO_TELEMETRY_OPTOUT", "ORT_DISABLE_TELEMETRY")
        _note(f"{package} imported with {[os.environ.get(name) for name in names]}")


sys.addaudithook(_watch)
