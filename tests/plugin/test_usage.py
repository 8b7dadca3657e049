"""The command line and collection. None of this starts a framework."""

import subprocess
import sys

import pytest

from oracle.cli import main

SPEC = """
from oracle import Spec, Tensor

{name} = Spec("{name}", inputs=lambda p: {{"x": Tensor((p.batch, 2))}}, torch=lambda t, p, x: -x,
              error="exact")

def test_ordinary():
    pass
"""


def collected(pytester, *arguments):
    result = pytester.runpytest_subprocess("--collect-only", "-q", *arguments)
    assert result.ret == 0, result.errlines
    return [line.partition("::")[2] for line in result.outlines if "::" in line]


def test_without_backends_nothing_is_collected_or_imported(pytester):
    pytester.makepyfile(
        test_mine=SPEC.format(name="mine")
        + "    import sys\n"
        + "    assert not {'numpy', 'torch', 'tensorflow', 'msgspec'} & set(sys.modules)"
    )
    # litert-torch needs jaxtyping, whose own pytest plugin imports NumPy.
    pytester.runpytest_subprocess("-p", "no:jaxtyping").assert_outcomes(passed=1)
    assert not (pytester.path / "reports").exists()


def test_backend_names_forgive_case_spaces_and_aliases(pytester):
    names = collected(pytester, "--backends", " TVM, CoreMLtools ", "--oracle-ops", "Interpolate")
    routes = ("torch.tvm", "tf.onnx.tvm", "torch.coreml", "tf.coreml")
    assert names == [f"upsample[{r}-{shapes}]" for shapes in ("static", "dynamic") for r in routes]


def test_profiles_choose_routes_and_dtypes(pytester):
    common = ("--backends", "torch,tf", "--oracle-ops", "conv2d", "-k", "static")
    assert collected(pytester, *common, "--oracle-profile", "nightly") == [
        f"conv2d[{route}-static{dtype}]"
        for dtype in ("", "-float16")
        for route in ("torch", "tf", "tf.xla")
    ]
    named = collected(pytester, *common, "--oracle-routes", "torch.inductor")
    assert named == ["conv2d[torch.inductor-static]"]


def test_own_specs_run_once_and_ordinary_tests_do_not(pytester):
    pytester.makepyfile(
        **{
            "tests/test_mine": SPEC.format(name="mine") + "from cases.ours import ours",
            "cases/ours": SPEC.format(name="ours"),
            "tests/test_unrelated": "import not_installed",
        }
    )
    names = collected(pytester, "--backends", "torch", "-k", "static")
    assert {"mine[torch-static]", "ours[torch-static]", "conv2d[torch-static]"} <= set(names)
    assert len(names) == len(set(names)) and "test_ordinary" not in names


def test_a_path_selects_its_specs_and_its_tests(pytester):
    pytester.makepyfile(test_mine=SPEC.format(name="mine"))
    names = collected(pytester, "--backends", "torch", "test_mine.py")
    assert sorted(names) == ["mine[torch-dynamic]", "mine[torch-static]", "test_ordinary"]
    ids = ["test_mine.py::mine[torch-static]", "cases/convolution.py::conv2d[torch-dynamic]"]
    names = collected(pytester, "--backends", "torch", *ids)
    assert sorted(names) == ["conv2d[torch-dynamic]", "mine[torch-static]"]


def test_a_folder_after_a_space_changes_nothing(pytester):
    pytester.makepyfile(**{"cases/ours": SPEC.format(name="ours")})
    elsewhere = pytester.mkdir("elsewhere")
    (elsewhere / "pytest.ini").write_text("")
    arguments = ("--backends", "torch", "--oracle-ops", "ours", "--oracle-report", "elsewhere")
    assert collected(pytester, *arguments) == ["ours[torch-static]", "ours[torch-dynamic]"]


def test_a_spec_saved_on_windows_loads(pytester):
    text = SPEC.format(name="ours").replace("\n", "\r\n")
    pytester.mkdir("cases").joinpath("ours.py").write_bytes(text.encode("utf-8-sig"))
    assert len(collected(pytester, "--backends", "torch", "--oracle-ops", "ours")) == 2


def test_shards_part_the_cells(pytester):
    parts = [collected(pytester, "--backends", "tvm", "--oracle-shard", f"{i}/2") for i in (1, 2)]
    assert sorted(parts[0] + parts[1]) == sorted(collected(pytester, "--backends", "tvm"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backends tmv", "*unknown backend 'tmv'. Did you mean tvm*"),
        ("--backends ,", "*no backend was named*"),
        ("--backends tvm --oracle-ops conv2", "*unknown op 'conv2'. Did you mean conv2d*"),
        ("--backends tvm --oracle-routes torch.tmv", "*Did you mean torch.tvm*"),
        ("--backends tvm --oracle-routes tf.coreml", "*needs coreml in --backends*"),
        ("--backends tvm --oracle-profile nighty", "*Did you mean nightly*"),
        ("--backends tvm --oracle-dtypes float8", "*unknown dtype*"),
        ("--backends tvm --oracle-examples 0", "*whole number, 1 or more*"),
        ("--backends tvm --oracle-timeout nan", "*seconds above 0*"),
        ("--backends tvm --oracle-shard 3/2", "*I/N*"),
        ("--backends tvm --oracle-python tvm", "*BACKEND=COMMAND*"),
        ("--backends tvm --oracle-python tvm=/no/python", "*cannot start `/no/python`*"),
        ("--backends tvm --oracle-python tvm=false", "*did not start an oracle worker*"),
        ("--backends tvm --oracle-set coreml.taget=iOS14", "*Did you mean target*"),
        ("--backends ort --oracle-set ort.scheme=dynamic_u8", "*leave `scheme` out*"),
        ("--backends tvm --oracle-baseline=nowhere", "*nowhere/matrix.json: No such file*"),
        ("--oracle-baseline=nowhere", "*needs --backends*"),
    ],
)
def test_bad_options_are_usage_errors(pytester, arguments, message):
    result = pytester.runpytest_subprocess(*arguments.split())
    assert result.ret == 4
    result.stderr.fnmatch_lines([message])


def test_a_backend_that_is_not_installed_gets_the_install_command(pytester):
    pytester.makeconftest("import sys; sys.modules['coremltools'] = None")
    result = pytester.runpytest_subprocess("--backends", "coreml")
    assert result.ret == 4
    result.stderr.fnmatch_lines(['*Run: pip install "pytest-op-oracle[[]coreml*]"'])


def test_a_worker_of_another_version_is_refused(pytester):
    other = pytester.makepyfile(other=r"print('Last login: today\n\noracle worker 0.0.1')")
    command = f"tvm={sys.executable} {other}"
    result = pytester.runpytest_subprocess("--backends", "tvm", "--oracle-python", command)
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*has pytest-op-oracle 0.0.1, and this run has*"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SPEC.format(name="conv2d"), "*mine.py: the built-in catalogue already has*'conv2d'"),
        (SPEC.format(name="interpolate"), "*already has an op named 'interpolate'"),
        ("import oracle\nSpec(", "*cannot load specs from *mine.py: SyntaxError*"),
        (SPEC.format(name="a").replace("error", "params={'k': 3}, error"), "*'k' needs a list*"),
    ],
)
def test_bad_spec_files_are_usage_errors(pytester, text, message):
    pytester.makepyfile(**{"cases/mine": text})
    result = pytester.runpytest_subprocess("--backends", "torch")
    assert result.ret == 4
    result.stderr.fnmatch_lines([message])


def test_list_shows_ops_and_routes(pytester, capsys):
    assert main(["list"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["tvm", "torch.tvm", "quick", "installed"] in lines
    assert ["conv2d", "torch,", "tf", "cases/convolution.py"] in lines


def test_list_into_a_closed_pipe_is_quiet():
    command = [sys.executable, "-c", "import sys, oracle.cli; sys.exit(oracle.cli.main(['list']))"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_project_may_have_a_module_named_oracle(pytester):
    pytester.makepyfile(oracle="ANSWER = 42", test_it="import oracle\ndef test(): oracle.ANSWER")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
    result = pytester.runpytest_subprocess("--backends", "torch")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*oracle.py hides the package `oracle`*Rename it*"])


def test_items_that_are_not_functions_live_beside_cells(pytester):
    pytester.makeconftest(
        """
        import pytest

        class Line(pytest.Item):
            def runtest(self): pass

        class Text(pytest.File):
            def collect(self): yield Line.from_parent(self, name="line")

        def pytest_collect_file(file_path, parent):
            return Text.from_parent(parent, path=file_path) if file_path.suffix == ".txt" else None

        def pytest_collection_modifyitems(items):
            assert not any("db" in item.fixturenames for item in items if item.name != "line")
        """
    )
    pytester.makefile(".txt", "")
    pytester.makepyfile(test_mine=SPEC.format(name="mine"))
    assert {"line", "mine[torch-static]"} <= set(collected(pytester, "--backends", "torch", "."))


def test_routes_whose_source_is_missing_are_left_out_unless_named(pytester):
    pytester.makeconftest("import sys; sys.modules['tensorflow'] = None")
    arguments = ("--backends", "ort", "--oracle-ops", "relu", "-k", "static")
    assert collected(pytester, *arguments) == ["relu[torch.onnx.ort-static]"]
    assert len(collected(pytester, *arguments, "--backends=all")) >= 4
    for more, extra in [
        ("--oracle-routes=tf.onnx.ort", "onnxruntime-tensorflow"),
        ("--backends=litert", "litert-tensorflow"),
    ]:
        result = pytester.runpytest_subprocess(*arguments, more)
        assert result.ret == 4 and f"pytest-op-oracle[{extra}]" in result.stderr.str()


def test_a_spec_whose_library_is_missing_is_left_out_unless_it_is_named(pytester):
    pytester.makepyfile(
        test_mine=SPEC.format(name="mine").replace(
            'error="exact"', 'error="exact", needs=["absent"]'
        )
    )
    assert not [each for each in collected(pytester, "--backends", "ort") if "mine[" in each]
    result = pytester.runpytest_subprocess("--backends", "ort", "--oracle-ops", "mine")
    assert result.ret == 4 and "absent is not installed" in result.stderr.str()
