"""Whether the release profile finds a list of real bugs by generation alone.

A bug counts if a generated case with its parameters fails as the known finding of its cause says.
No example or known case is replayed. Exits with 1 if a bug is missed.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from oracle.backends import routes
from oracle.core.conditions import holds
from oracle.discovery.catalogue import built_in
from oracle.execute.options import PROFILES, Options
from oracle.findings import known_files
from oracle.runs.cell import CellRun
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

ORT, LEGACY, COREML, TVM = "torch.onnx.ort", "torch.onnx-legacy.ort", "torch.coreml", "torch.tvm"


class Bug(NamedTuple):
    op: str
    route: str
    cause: str
    # What tells it from other bugs of the same cause.
    params: Mapping[str, Any] = {}
    shapes: Any = "static"


# Those of `tests/catalogue/test_reference_bugs.py`.
REFERENCE = [
    Bug("grid_sample", TVM, "tvm-grid-sample-layout"),
    Bug("upsample", TVM, "tvm-upsample-rounded-scale"),
    Bug("upsample", TVM, "tvm-upsample-nearest-coordinates"),
    Bug("upsample", TVM, "tvm-upsample-antialias"),
    Bug("mul", TVM, "tvm-scalar-promotion"),
    Bug("add", TVM, "tvm-add-alpha"),
    Bug("select", TVM, "tvm-select-negative-index"),
    Bug("group_norm", TVM, "tvm-group-norm-no-affine"),
    Bug("div", TVM, "tvm-integer-true-division"),
    Bug("roll", "torch.onnx.tvm", "tvm-onnx-shape-operand", shapes="dynamic"),
    Bug("keras_upsample_conv", "tf.onnx.tvm", "tvm-onnx-reshape-computed-shape", shapes="dynamic"),
    Bug("avg_pool2d", ORT, "onnxscript-avg-pool-divisor"),
    Bug("clamp_clamp", ORT, "onnxscript-fuse-clips-disjoint"),
    Bug("logsigmoid", ORT, "onnxscript-logsigmoid-underflow"),
    Bug("floor_divide", "tf.onnx.ort", "tf2onnx-integer-floor-div"),
    Bug("conv2d_same", "tf.onnx.ort", "onnxruntime-conv-same-negative-padding", shapes="dynamic"),
    Bug("softplus", "tf.tflite", "tensorflow-tflite-softplus-overflow"),
    Bug("conv_transpose2d", COREML, "coremltools-conv-transpose-output-padding"),
    Bug("upsample", COREML, "coremltools-upsample-antialias-ignored"),
    Bug("reciprocal", COREML, "coremltools-reciprocal-epsilon"),
]
# Those of `tests/catalogue/test_reported_faults.py`.
REPORTED = [
    Bug("setitem", COREML, "coremltools-assign-index-dropped", {"subscript": ":, index"}),
    Bug("view_write", COREML, "coremltools-view-writes-dropped", {"write": "add_"}),
    Bug("view_write", LEGACY, "torch-legacy-view-writes-dropped", {"written": "base"}),
    Bug("view_write", LEGACY, "torch-legacy-view-writes-dropped", {"view": "narrow"}),
    Bug("index_put", LEGACY, "torch-legacy-index-put-accumulate"),
    Bug("setitem", COREML, "coremltools-assign-index-dropped", {"subscript": "rows, 1"}),
    Bug("bitwise_shift", LEGACY, "torch-legacy-right-shift-truncates"),
    Bug("fft", ORT, "onnxscript-no-complex-pad"),
    Bug("layer_norm_pattern", ORT, "onnxruntime-norm-fusion-keepdims"),
    Bug("rms_norm_pattern", ORT, "onnxruntime-norm-fusion-broadcast"),
    Bug("add", ORT, "onnxscript-near-identity-dropped"),
]


def failing_cases(bug: Bug, run: CellRun) -> int:
    own = [group for group in run.groups if group.known and group.known.cause == bug.cause]
    return sum(
        any(g.resembles(run.runner.verdict(case)) and holds(g.condition, facts) for g in own)
        for case, _ in run.cases.values()
        if (facts := run.space.facts(case.params)).items() >= bug.params.items()
    )


def main() -> int:
    entries = {entry.spec.name: entry for entry in built_in()}
    known = known_files.load(Path(__file__).parent, [*entries.values()])
    engine = Engine(Options(examples=PROFILES["release"].examples, replay=False, workarounds=False))
    runs: dict[object, CellRun] = {}
    missed = 0
    for title, bugs in (("reference", REFERENCE), ("reported", REPORTED)):
        counts = []
        for bug in bugs:
            if (key := (bug.op, bug.route, bug.shapes)) not in runs:
                task = Task(entries[bug.op], *routes()[bug.route], bug.shapes, "float32")
                # With the deadline passed, no time goes into explaining other failures.
                runs[key] = CellRun(task, engine.runner(task), known, deadline=0)
                runs[key].explore({}, float("inf"))
            counts.append(failing_cases(bug, runs[key]))
            print(f"{counts[-1]:3} cases: {bug.cause} in {bug.op} {bug.params or ''}", flush=True)
        print(f"{title} bugs: {sum(map(bool, counts))} of {len(bugs)} found")
        missed += counts.count(0)
    engine.close()
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
