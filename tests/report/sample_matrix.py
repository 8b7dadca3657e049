"""Reports made by hand, with one of everything that the page and the summaries show."""

from oracle.core.cause import Cause
from oracle.core.cell import Cell, DtypeTally, ReportChange, Tally
from oracle.core.finding import CaseInfo, Finding, Input, PassingKnown, Workaround
from oracle.core.verdict import Difference
from oracle.discovery.names import catalogue_names
from oracle.report.records import Matrix, Summary

CORE_ML = "Core ML (converter, MIL interpreted)"
SCRIPTS = {"repro/a.py": "import torch\nprint('only once')\n", "repro/b.py": "import tvm\n"}


def finding(kind="value", ordinary=True, dtype="float32", **fields):
    case = CaseInfo("1", {"mode": "nearest"}, [Input("x", [1, 2, 3], dtype, dynamic=[0])])
    usual = {"stage": "run", "known": True, "origin": "generated", "condition": "always"}
    usual |= {"case": case, "repro": "repro/b.py", "count": 2, "ordinary": ordinary}
    usual |= {"dtypes": [dtype], "ordinary_dtypes": [dtype] * ordinary}
    return Finding(kind=kind, **usual | fields)


def tally(cases, findings):
    if not cases:
        return Tally("unverified", 0, 0)
    return Tally("partial" if findings else "pass", cases, cases - sum(f.count for f in findings))


def cell(op, route, *findings, sizes=None, **fields):
    """`sizes` has each data dtype's number of ordinary cases and of all cases."""
    sizes = {fields.get("dtype", "float32"): (4, 8)} if sizes is None else sizes
    by_dtype = {
        name: DtypeTally(
            tally(every, [each for each in findings if name in each.dtypes]),
            tally(ordinary, [each for each in findings if name in each.ordinary_dtypes]),
        )
        for name, (ordinary, every) in sizes.items()
    }
    whole = tally(sum(every for _, every in sizes.values()), findings)
    ordinary = tally(sum(n for n, _ in sizes.values()), [f for f in findings if f.ordinary])
    usual = {"shapes": "static", "source": route.split(".")[0], "findings": list(findings)}
    usual |= {"status": whole.status, "cases": whole.cases, "passed": whole.passed}
    usual |= {"ordinary": ordinary, "by_dtype": by_dtype}
    return Cell(op=op, backend=route.split(".")[-1], route=route, **usual | fields)


def matrix_of(cells, causes=(), **fields):
    """A cause that is not given is made from its first finding."""
    listed = {cause.id: cause for cause in causes}
    for one in cells:
        for each in (f for f in one.findings if f.cause):
            made = Cause(id=each.cause, title=f"The bug {each.cause}", component=each.component)
            listed.setdefault(each.cause, made).add(each, one.op, one.route, {"coremltools": "9.0"})
    usual = {"seed": 41, "profile": "nightly", "complete": True}
    return Matrix(cells=cells, causes=list(listed.values()), **usual | fields)


def two_backends():
    cells = [cell(op, "torch.tvm") for op in sorted(catalogue_names()) if op != "erf"]
    return matrix_of([*cells, cell("conv2d", "torch.coreml"), cell("relu", "torch.coreml")])


def sample():
    scale = Cause(
        id="coreml-scale",
        title="A fractional scale_factor is rounded",
        component="coremltools",
        part="converter",
        link="https://example.org/1",
        workaround="Pass `size` instead.",
    )
    wrong = finding(
        condition="scale_factor<2 and scale is fractional",
        repro="repro/a.py",
        call="interpolate(x, scale_factor=1.5)",
        message="2 of 6 elements are wrong",
        difference=Difference(
            "output",
            "[0, 0:2, 0:3]",
            [["1", "2", "3"], ["4", "5", "inf"]],
            [["1", "7", "3"], ["nan", "5", "inf"]],
            [".x.", "x.?"],
        ),
        emitted="%y = upsample_nearest_neighbor(x=%x)",
        workarounds=[
            Workaround("gather", 4, 3, "def gather(x):\n    return x[index]", "mode is nearest")
        ],
        reason="The size is int(x * scale), as in `_upsample`.",
        error_size=0.38,
        **{"cause": scale.id, "component": "coremltools", "part": "converter"},
        experiments=["The traced model is right on another runtime."],
    )
    overflow = finding(
        ordinary=False,
        edge="the result overflows",
        message="the sum overflows",
        **{"cause": "coreml-overflow", "component": "coremltools", "error_size": 5.0},
    )
    crash = finding(
        "crash",
        known=False,
        condition="stride=2",
        gate="regression",
        cause="tvm-stride",
        component="tvm",
    )
    refusal = finding("unsupported", cause="tvm-resize", component="tvm")
    integers = finding(dtype="int64", cause="tvm-integers", component="tvm")
    measured = {"worst": 0.25, "coverage": (30, 40), "reference": "torch in float64"}
    unverified = cell(
        "erf", "torch.coreml", shapes="dynamic", status="unverified", passed=0, unverified=8
    )
    unverified.ordinary = Tally("unverified", 4, 0, 4)
    unverified.by_dtype["float32"] = DtypeTally(Tally("unverified", 8, 0, 8), unverified.ordinary)
    broken = Cell("erf", "tvm", "torch.tvm", "dynamic", source="torch", error="No compiler.")
    cells = [
        cell("upsample", "torch.coreml", wrong, notes=["Narrowed."], **measured),
        cell("upsample", "torch.coreml", wrong, shapes="dynamic"),
        cell("upsample", "torch.coreml", dtype="float16"),
        cell("upsample", "torch.tvm", refusal),
        cell(
            "conv2d",
            "torch.coreml",
            fixed=[PassingKnown("value", "groups=2", "Groups were dropped.")],
        ),
        cell("conv2d", "torch.tvm", crash),
        cell("add", "torch.coreml", overflow),
        cell("add", "torch.tvm", integers, sizes={"float32": (4, 8), "int64": (3, 3)}),
        cell("logical_and", "torch.tvm", sizes={"bool": (4, 8)}),
        cell("erf", "torch.coreml", sizes={"float32": (0, 8)}),
        unverified,
        broken,
        cell("relu", "torch.tvm"),
        cell("relu", "tf.onnx.tvm", finding(cause="tf2onnx-relu", component="tf2onnx")),
    ]
    return matrix_of(
        cells,
        [scale],
        complete=False,
        missing=["relu[torch.tvm-dynamic]", "tanh[tf.tflite-static-float16]"],
        environment={"coreml": {"version": "9.0", "scipy": "1.17"}},
        labels={"coreml": CORE_ML, "tvm": "TVM"},
        changes=[
            ReportChange("version", "tvm", "0.26 to 0.27"),
            ReportChange("regression", "conv2d[torch.tvm-static]", "crash when stride=2"),
            ReportChange("fix", "conv2d[torch.coreml-static]", "value when groups=2"),
        ],
        history=[
            Summary("2026-01-01T00:00:00", 1, {"pass": 10}, 3),
            Summary("2026-01-02T00:00:00", 2, {"pass": 20}, 2, {"pass": 25}, 1),
            Summary("2026-01-03T00:00:00", 3, {"pass": 30}, 1, {"pass": 35}, 0),
        ],
    )
