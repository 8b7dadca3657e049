import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from checking import MODELS, REPORTED
from fix_models import Masked, positive_tanh

import oracle
from oracle.report.fix_folder import read

pytestmark = pytest.mark.filterwarnings("ignore")
FIXES = MODELS.with_name("fix_models.py")
STORED = Path(__file__).parents[1] / "stored"
PLANTED = Path("out/planted.export")
RIGHT = """
import torch
from oracle import rewrite

@rewrite("aten.tanh", cost="three ops")
def by_sigmoid(op, x):
    "Anywhere."
    return 2 * torch.sigmoid(2 * x) - 1
"""


@pytest.fixture
def fix(check):
    def call(model, *arguments, **options):
        model = model if "." in model else f"{FIXES}:{model}"
        return check(model, "--output=out", *arguments, command="fix", **options)

    return call


def changes(route):
    return {(c.op, c.rewrite) for each in read(Path("out", route)).mended for c in each.changes}


@pytest.mark.slow
def test_a_spatial_transformer_is_mended_for_tvm_and_needs_no_oracle_afterwards(fix, check):
    from check_models import transformer

    model, x = transformer()
    torch.export.save(torch.export.export(model, (x,)), "net.pt2")
    before = Path("net.pt2").read_bytes()
    assert fix("net.pt2", backends="tvm") == 0
    assert changes("torch.tvm") == {("aten.grid_sampler.default", "gathers")}
    (mended,) = read(Path("out/torch.tvm")).mended
    assert "check_models.py" in mended.sites[0].line and mended.nodes > 0
    assert mended.cause == "tvm-grid-sample-layout" and mended.cause in check.out
    assert Path("net.pt2").read_bytes() == before and Path("out/torch.tvm/model.so").is_file()
    plain = """
import runpy, sys
sys.modules["oracle"] = None
import torch
original = torch.export.load("net.pt2")
again = runpy.run_path("out/torch.tvm/fix.py")["fix"](original)
converted = runpy.run_path("out/torch.tvm/convert.py")
ops = lambda program: [str(x.target) for x in program.graph.nodes if x.op == "call_function"]
assert ops(again) == ops(converted["program"])
x = torch.randn(1, 2, 4, 4)
torch.testing.assert_close(torch.tensor(converted["run"]([x.numpy()])[0]), original.module()(x))
"""
    subprocess.run([sys.executable, "-c", plain], check=True)


def test_one_blocker_after_another_is_mended_and_the_signature_is_kept(fix):
    assert fix("masked", "--dynamic=0", backends="coreml") == 0
    ops = {op.split(".")[1] for op, _ in changes("torch.export.coreml")}
    assert ops >= {"new_ones", "__and__", "diff"} and "embedding" not in ops
    result = read(Path("out/torch.export.coreml"))
    assert result.checked_on == ["ids [5, 5], mask [5, 5]", "ids [8, 5], mask [8, 5]"]
    program = torch.export.load("out/torch.export.coreml/model.pt2")
    original, inputs = Masked(), {"ids": torch.randint(9, (3, 5)), "mask": torch.ones(3, 5)}
    original.load_state_dict(program.state_dict, strict=False)
    torch.testing.assert_close(program.module()(**inputs), original(**inputs))


@pytest.mark.parametrize(
    ("model", "arguments", "rewrite", "file"),
    [
        ("windows", "--routes=torch.export.coreml", "lower_rank", "model.mlpackage"),
        (
            "fixed_warp",
            "--backends=coreml --set=coreml.target=iOS14",
            "dense_matrix",
            "model.mlmodel",
        ),
        ("attention", "--routes=torch.tvm", "explicit_layout", "model.so"),
    ],
)
def test_a_rewrite_of_the_library_mends(fix, model, arguments, rewrite, file):
    assert fix(model, *arguments.split(), backends="") == 0
    (folder,) = Path("out").iterdir()
    assert {name for _, name in changes(folder.name)} == {rewrite} and (folder / file).exists()


def test_the_layers_that_overflow_float16_stay_in_float32(fix):
    assert fix("large_rms_norm", "--precision=float16", backends="coreml") == 0
    assert "pow" in read(Path("out/torch.export.coreml")).settings[0]
    assert "FP16ComputePrecision" in Path("out/torch.export.coreml/convert.py").read_text()


def test_a_setting_is_the_remedy_where_no_rewrite_is(fix, check):
    assert fix(f"{REPORTED}:small_epsilon", backends="ort") == 0
    assert "setting: the optimiser of onnxscript is off" in check.out
    assert "optimize=False" in Path("out/torch.onnx.ort/convert.py").read_text()


def test_a_write_through_a_view_reaches_the_traced_route(fix):
    assert fix(f"{REPORTED}:add_through_a_row", "--routes=torch.coreml", backends="") == 0
    result = read(Path("out/torch.coreml"))
    assert result.before.startswith("value") and result.functional


def test_a_model_that_needs_no_change_is_written_as_it_is(fix, check):
    model, x = positive_tanh()
    torch.export.save(torch.export.export(model, (x,)), "net.pt2")
    assert fix("net.pt2") == 0 and "equivalent as it is" in check.out
    assert (PLANTED / "model.pt2").read_bytes() == Path("net.pt2").read_bytes()


def test_what_cannot_be_mended_is_listed_and_marked(fix, check):
    assert fix("positive_tanh", "--routes=planted.export", faults="exp") == 1
    assert "NOT MENDED: aten.exp.default" in check.out and "fix_models.py" in check.out
    assert (PLANTED / "UNVERIFIED").is_file() and not read(PLANTED).verified
    assert fix("positive_tanh") == 0 and not (PLANTED / "UNVERIFIED").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_users_rewrite_is_used_and_written(fix, encoding):
    Path("mine.py").write_text(RIGHT, encoding, newline="\r\n")
    assert fix("positive_tanh", "--rewrites=mine.py", faults="tanh") == 0
    assert changes("planted.export") == {("aten.tanh.default", "by_sigmoid")}
    script = (PLANTED / "fix.py").read_text()
    assert (
        "def by_sigmoid" in script and "import oracle" not in script and "from oracle" not in script
    )


@pytest.mark.parametrize(
    "body",
    [
        "2.001 * torch.sigmoid(2 * x) - 1",
        # Right on the model's own inputs, which are all positive.
        "2 * torch.sigmoid(2 * x.abs()) - 1",
        "x.no_such_method()",
    ],
)
def test_a_wrong_rewrite_is_rejected_and_never_written(fix, check, body):
    Path("mine.py").write_text(RIGHT.replace("2 * torch.sigmoid(2 * x) - 1", body))
    assert fix("positive_tanh", "--rewrites=mine.py", "--routes=planted.export", faults="tanh") == 1
    assert "rejected by_sigmoid: " in check.out and not changes("planted.export")
    assert "by_sigmoid" not in (PLANTED / "fix.py").read_text()
    assert "sigmoid" not in str(torch.export.load(PLANTED / "model.pt2").graph)


def test_a_fault_that_only_the_final_check_meets_is_no_success(fix, check):
    # Only the final check has a size that is 6 more than the example's.
    Path("net.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        return x + (0 if torch.compiler.is_exporting() else int(len(x) == 26))\n"
        "def make(): return Net().eval(), torch.randn(20, 3)\n"
    )
    assert fix("net.py:make", "--dynamic=0", "--routes=planted.export") == 1
    assert "only on the inputs of the final check" in check.out


def test_the_users_files_are_never_replaced(fix, check):
    assert fix("positive_tanh") == 0
    (PLANTED / "notes.txt").write_text("mine")
    assert fix("positive_tanh") == 0 and (PLANTED / "notes.txt").read_text() == "mine"
    # An earlier result as the input.
    assert fix(str(PLANTED / "model.pt2")) == 4 and "model.pt2 is the input" in check.complaint
    (PLANTED / "fix.py").write_text("edited")
    assert fix("positive_tanh") == 4 and "fix.py" in check.complaint
    assert (PLANTED / "fix.py").read_text() == "edited"


@pytest.mark.parametrize(
    ("arguments", "text", "complaint"),
    [
        ("--rewrites=absent.py", "", "cannot read the rewrites"),
        ("--rewrites=mine.py", "def f(:", "cannot read the rewrites"),
        ("--rewrites=mine.py", "x = 1", "has no rewrite"),
        ("--rewrites=mine.py", RIGHT.replace("aten.tanh", "tanh"), "takes ops such as"),
        ("--against=mine.py", "", "only a source model"),
        ("--output=mine.py", "", "is not a folder"),
    ],
)
def test_bad_input_gets_one_line(fix, check, arguments, text, complaint):
    Path("mine.py").write_text(text)
    assert fix("positive_tanh", arguments) == 4 and complaint in check.complaint


def test_the_function(warm, faults, tmp_path):
    call = functools.partial(oracle.fix, *positive_tanh(), routes="planted.export", output=tmp_path)
    faults.write_text("tanh")
    assert not call()
    (tmp_path / "mine.py").write_text(RIGHT)
    result = call(rewrites=tmp_path / "mine.py")
    assert result and "by_sigmoid" in str(result)
    with pytest.raises(ValueError, match="name the backends"):
        oracle.fix(*positive_tanh(), output=tmp_path)


def test_a_stored_record_opens_and_a_newer_one_is_left_alone(fix, check):
    PLANTED.mkdir(parents=True)
    shutil.copy(STORED / "fix-format-1" / "report.json", PLANTED)
    assert read(PLANTED).mended[0].changes[0].rewrite == "gathers"
    (PLANTED / "report.json").write_text(
        json.dumps(json.loads((PLANTED / "report.json").read_text()) | {"format": 2})
    )
    assert fix("positive_tanh") == 4 and "newer format" in check.complaint


def test_a_scan_forecasts_and_names_what_it_cannot(check):
    assert check("transformer", backends="tvm,ort", command="scan") == 0
    on_ort, on_tvm = check.out.split("torch.tvm: ")
    assert "tvm-grid-sample-layout" in on_tvm and "WRONG" not in on_ort
    assert "This is a forecast" in on_tvm and "converting" not in check.err
    Path("net.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Module):\n"
        "    def forward(self, x): return torch.special.i1(x).relu_()\n"
        "def make(): return Net().eval(), torch.randn(2, 3)\n"
    )
    assert check("net.py:make", backends="", command="scan") == 0
    assert "no forecast: aten.special_i1\n" in check.out
    assert check("absent.pt2", command="scan") == 4
