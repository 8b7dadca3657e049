"""Convert once: the gate from stored products, packs, bisection, and reports for upstream."""

import importlib.metadata
import json
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from oracle.cli import main
from oracle.discovery import catalogue
from oracle.discovery.spec_files import code_of

ORT = "torch.onnx.ort"
NO_SOURCES = {"FORBIDDEN_IMPORTS": "torch tensorflow onnxscript onnx onnx_ir"}
FAULT = {"PLANTED_IN_RUNTIME": "1"}
EXP = f"exp[{ORT}-static]"
STORED = Path(__file__).parents[1] / "stored/pack-format-1"


@pytest.fixture(scope="module")
def pack(project):
    done = project.oracle("pack", "baseline", "-o", "pack")
    assert done.returncode == 0, done.stderr
    return project.folder / "pack"


def test_the_gate_imports_no_source_framework_and_nor_does_the_next(project):
    for report, baseline in (("gate", "baseline"), ("next", "gate")):
        done = project.gate(report, baseline=baseline, backends="ort,litert", **NO_SOURCES)
        assert done.returncode == 0, done.stdout
        assert project.verdicts(report) == project.verdicts("baseline")
    assert "torch" in project.report("gate").matrix.environment["onnxruntime"]


def test_the_runtime_really_runs_and_its_repro_needs_no_exporter(project):
    done = project.gate("faulty", "-k", "exp and static", "--oracle-examples=4", **FAULT)
    assert done.returncode == 1 and "went from pass to value" in done.stdout
    done = project.oracle("pack", "baseline", "--ops=exp", f"--routes={ORT}", "-o", "exp")
    assert project.oracle("replay", "exp", "--report=wrong", **FAULT, **NO_SOURCES).returncode == 1
    finding = project.report("wrong").cell(EXP).findings[0]
    script = f"wrong/{finding.repro}"
    assert (finding.gate, finding.model) == ("regression", ".onnx")
    assert "wrong value" in project.run("python", script, **FAULT, **NO_SOURCES).stderr
    assert project.run("python", script, **NO_SOURCES).returncode == 0


def test_the_repro_of_a_known_fault_in_a_runtime_starts_from_its_file(project):
    chosen = "--oracle-ops=relu", f"--oracle-routes={ORT}", "--oracle-examples=1", "-k", "static"
    assert project.pytest("--backends=ort", *chosen, "--oracle-report=relu").returncode == 0
    assert {each.model for each in project.report("relu").matrix.cells[0].findings} == {".onnx"}
    assert project.oracle("verify", "relu", **NO_SOURCES).returncode == 0


def test_a_night_keeps_the_graphs_that_earlier_nights_passed_in(project):
    night = "--oracle-fail-on=regression", "--oracle-report=night", "--oracle-examples=4"
    chosen = "--backends=litert", "--oracle-ops=exp", "-k", "static", *night
    assert project.pytest(*chosen).returncode == 0
    (history,) = project.report("night").histories.values()
    assert project.pytest(*chosen, "--oracle-seed=1").returncode == 0
    (later,) = project.report("night").histories.values()
    assert history.packs and all(each in later.packs for each in history.packs)


def test_an_exporter_that_changes_under_one_version_exports_again(project, tmp_path):
    installed = importlib.metadata.distribution("onnxscript")
    for name in {each.parts[0] for each in installed.files}:
        shutil.copytree(installed.locate_file(name), tmp_path / name)
    arguments = "-k", "exp and static"
    assert project.gate("copy", *arguments, path=tmp_path, **NO_SOURCES).returncode == 0
    ops = tmp_path / "onnxscript/function_libs/torch_lib/ops/core.py"
    ops.write_text(ops.read_text().replace("return op.Exp(self)", "return op.Cosh(self)"))
    done = project.gate("edited", *arguments, path=tmp_path)
    assert done.returncode == 1 and "went from pass to value" in done.stdout


def test_damaged_entries_are_made_again(project):
    shutil.copytree(project.folder / "baseline", project.folder / "damaged")
    for path in [*project.folder.glob("damaged/products/*.msgpack")][::2]:
        path.write_bytes(path.read_bytes()[:-9])
    assert project.gate("mended", "-k", "exp", baseline="damaged").returncode == 0
    assert project.verdicts("mended").items() <= project.verdicts("baseline").items()


OWN = """{imports}
from oracle import Spec, Tensor

own = Spec(
    "own",
    inputs=lambda p: {{"x": Tensor((2, 2))}},
    torch=lambda torch, p, x: getattr(torch, {op})(x),
    error="exact",
)
"""


@pytest.mark.parametrize(
    ("imports", "op", "reads"),
    [
        ("import math\nfrom helper import NAME", "NAME", False),
        ("import os", "os.environ['OP']", True),
        ("import importlib", "importlib.import_module('helper').NAME", True),
        ("", "open('op.txt').read()", True),
        ("import numpy as np", "str(np.loadtxt('op.txt', str))", True),
        ("from loader import NAME", "NAME", True),
    ],
)
def test_a_spec_that_may_read_data_is_told_by_its_code(tmp_path, imports, op, reads):
    (tmp_path / "helper.py").write_text("NAME = 'neg'")
    (tmp_path / "loader.py").write_text("import json\nNAME = 'neg'")
    (path := tmp_path / "test_own.py").write_text(OWN.format(imports=imports, op=op))
    (entry,) = catalogue.find(tmp_path, [path])
    assert code_of(entry).reads_outside == reads


def test_such_a_spec_is_converted_again_by_the_gate_and_for_a_pack(project):
    spec = project.folder / "test_own.py"
    spec.write_text(OWN.format(imports="import os", op="os.environ['OP']"))
    chosen = "--oracle-routes=torch.onnx-legacy.ort", "--oracle-ops=own", "--oracle-examples=2"
    try:
        assert (
            project.pytest("--backends=ort", *chosen, "--oracle-report=own", OP="neg").returncode
            == 0
        )
        done = project.gate("own-gate", baseline="own", OP="digamma")
        assert "went from pass to unsupported" in done.stdout
        assert (
            "another verdict"
            in project.oracle("pack", "own", "-o", "own-pack", OP="digamma").stdout
        )
    finally:
        spec.unlink()
    assert {*project.verdicts("own-pack").values()} == {"unsupported"}


def test_a_pack_replays_with_only_its_runtime_and_merges_with_its_host(project, pack):
    done = project.oracle("replay", "pack", "--report=replayed", "--host=my board", **NO_SOURCES)
    assert done.returncode == 0 and "no regression" in done.stdout
    before, now = project.verdicts("baseline"), project.verdicts("replayed")
    assert before.items() <= now.items() and {"pass", "value"} <= {*now.values()}
    assert project.oracle("merge", "baseline", "replayed", "-o", "merged").returncode == 0
    merged = project.report("merged")
    own, other = merged.cell(EXP), merged.cell(f"exp[{ORT}@my-board-static]")
    assert (own.passed, own.status) == (other.passed, other.status)
    assert merged.matrix.hosts[other.backend].cpu


def test_onnx_cases_run_in_onnxs_own_harness(pack):
    import onnx
    import onnxruntime
    from onnx.backend.test.loader import load_model_tests

    tests = [each for each in load_model_tests(str(pack), ORT) if each.name.startswith("test_exp")]
    sets = [(x, folder) for x in tests for folder in Path(x.model_dir).glob("test_data_set_*")]
    assert len(sets) >= 8
    for test, folder in sets:
        inputs, outputs = (
            [*map(onnx.load_tensor, sorted(folder.glob(f"{side}_*.pb")))]
            for side in ("input", "output")
        )
        session = onnxruntime.InferenceSession(f"{test.model_dir}/model.onnx")
        (got,) = session.run(None, {x.name: onnx.numpy_helper.to_array(x) for x in inputs})
        expected = onnx.numpy_helper.to_array(outputs[0])
        np.testing.assert_allclose(got, expected, test.rtol, test.atol, strict=True)
    assert all(b"stack_trace" not in x.read_bytes() for x in pack.glob("*/*/model.onnx"))


def test_core_ml_and_executorch_start_from_their_files_too(project):
    routes = "--oracle-routes=torch.coreml,torch.executorch-portable"
    chosen = "--backends=coreml,executorch", routes, "--oracle-ops=exp", "--oracle-examples=2"
    assert project.pytest(*chosen, "-k", "static", "--oracle-report=apple").returncode == 0
    assert project.oracle("pack", "apple", "-o", "apple-pack").returncode == 0
    assert project.oracle("replay", "apple-pack", "--report=apple-replay").returncode == 0
    assert project.verdicts("apple-replay") == project.verdicts("apple")


def test_a_stored_pack_still_replays(tmp_path):
    assert main(["replay", str(STORED), f"--report={tmp_path}"]) == 0
    assert json.loads((tmp_path / "matrix.json").read_text())["cells"][0]["passed"] == 2


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format":1', '"format":2', "upgrade pytest-op-oracle"),
        ('"model.onnx"', '"../../model.onnx"', "outside the pack"),
        ('"model.onnx"', '"other.onnx"', "Copy the pack again"),
        ('"model.onnx":', '"model.onnx":1', "is damaged"),
        ("{", "", "pack.json"),
    ],
)
def test_a_bad_pack_names_its_cause(tmp_path, capsys, old, new, words):
    manifest = shutil.copytree(STORED, tmp_path / "pack") / "pack.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    assert main(["replay", str(manifest.parent), f"--report={tmp_path}/report"]) == 4
    assert words in capsys.readouterr().err


def test_a_pack_replaces_nothing(project, pack):
    done = project.oracle("pack", "baseline", "-o", "pack")
    assert done.returncode == 4 and "is not empty" in done.stderr
    assert project.oracle("replay", "pack", "--report=pack").returncode == 4


def wheel(folder, version, is_faulty, requires=""):
    """A release of a package that ONNX Runtime requires. It only switches the planted fault on."""
    with zipfile.ZipFile(folder / f"flatbuffers-{version}-py3-none-any.whl", "w") as archive:
        switch = "import os; os.environ['PLANTED_IN_RUNTIME'] = '1'\n"
        archive.writestr("switch.pth", switch if is_faulty else "")
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: flatbuffers\nVersion: {version}\n{requires}",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        for name, text in files.items():
            archive.writestr(f"flatbuffers-{version}.dist-info/{name}", text)


def test_bisect_names_the_first_release_and_skips_one_that_cannot_be_installed(project, tmp_path):
    for minor in range(5):
        wheel(tmp_path, f"900.{minor}", minor >= 3, "Requires-Dist: absent\n" * (minor == 2))
    before = importlib.metadata.version("flatbuffers")
    done = project.oracle(
        *("bisect", "baseline", "--package=flatbuffers", "--from=900.0", "--to=900.4"),
        *("--ops=exp", "--backends=ort"),
        PIP_NO_INDEX="1",
        PIP_FIND_LINKS=str(tmp_path),
    )
    first = "flatbuffers 900.3 is the first with these changes, after flatbuffers 900.1"
    assert done.returncode == 0 and first in done.stdout, done.stdout + done.stderr
    assert "went from pass to value" in done.stdout and "skipped flatbuffers 900.2" in done.stdout
    assert importlib.metadata.version("flatbuffers") == before


def test_bisect_of_interpreters_says_when_nothing_changes(project):
    builds = f"--python={sys.executable}", f"--python=env BUILD=2 {sys.executable}"
    done = project.oracle("bisect", "baseline", *builds, "--ops=exp", **NO_SOURCES)
    assert done.returncode == 1 and "no verdict differs" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--package=onnxruntime"], "--from"),
        (["--package=tvm", "--from=1"], "uses tvm"),
        (["--package=onnxruntime", "--from=latest"], "latest"),
        (["--python=python"], "two or more"),
    ],
)
def test_bad_options_of_bisect_name_their_cause(project, capsys, arguments, words):
    assert main(["bisect", str(project.folder / "baseline"), *arguments]) == 4
    assert words in capsys.readouterr().err


def test_a_cause_gives_an_issue_and_a_test_that_fails(project):
    cause = "onnxscript-avg-pool-divisor"
    done = project.oracle("upstream", "baseline", f"--causes={cause}")
    assert "its test fails for that reason" in done.stdout, done.stdout + done.stderr
    folder = project.folder / "reports/upstream" / cause
    text = (folder / "issue.md").read_text()
    assert text.startswith("# torch.onnx.export ignores") and "oracle" not in text.lower()
    assert "_testing.assert_onnx_program(" in (folder / "test_avg_pool_divisor.py").read_text()
    (folder / "issue.md").write_text("mine")
    assert "left as it is" in project.oracle("upstream", "baseline", f"--causes={cause}").stdout
    assert (folder / "issue.md").read_text() == "mine"
