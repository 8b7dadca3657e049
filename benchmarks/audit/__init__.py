"""Holds each file that `oracle fix` verifies to its source. docs/audit.md has the method.

Only `driver` and `__main__` import the oracle. The other modules are a second opinion, so they must
share no code with it.
"""

import os

# These libraries read the variables when they are imported, and workers inherit them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["YOLO_OFFLINE"] = "1"
