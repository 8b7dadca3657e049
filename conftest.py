"""The `oracle` plugin comes from its entry point; `pytester` is for the tests of it."""

import os

pytest_plugins = ["pytester"]

# Some tests import frameworks themselves, and ONNX Runtime would upload telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
