"""`oracle graphs`: a failure is reduced, reported, kept, and then replayed by the matrix."""

import math
from pathlib import Path

import pytest

from oracle.backends import routes
from oracle.cli import main
from oracle.core.verdict import Verdict
from oracle.execute.graph_worker import GraphWorker
from oracle.execute.options import Options
from oracle.findings.failing_graphs import FailingGraphs
from oracle.findings.match import Matcher
from oracle.generate.build import build
from oracle.generate.space import Space
from oracle.graphs.patterns import patterns, rules
from oracle.graphs.points import point_of
from oracle.graphs.reading import read_graph
from oracle.report.records import Matrix
from oracle.report.store import Report, read
from oracle.report.write import write
from oracle.runs.graph_hunt import Hunt
from oracle.runs.graph_steering import AIMED, Steering
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

LONG = """
x = input(batch, 3, 4)
y = torch.tanh(x @ constant(4, 5) + constant(5))
return torch.sum(F.gelu(F.relu(y * 2.0)), 1) - 1.0, y
"""
# ONNX Runtime's fusion takes `mean - x` for a layer norm's `x - mean`.
FUSED = """
x = torch.tanh(input(2, 3, 4))
centred = torch.mean(x, -1, keepdim=True) - x
y = centred / torch.sqrt(torch.mean(centred ** 2.0, -1, keepdim=True) + 1e-05)
return F.relu(y * constant(4) + constant(4))
"""


@pytest.fixture(scope="module")
def engine(planted, tmp_path_factory):
    faults = tmp_path_factory.mktemp("planted") / "faults"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLANTED_OPS", str(faults))
        engine = Engine(Options(workarounds=False))
        engine.faults = faults
        yield engine
        engine.close()


def hunted(engine, route, *texts, faults=""):
    engine.faults.write_text(faults)
    matcher = Matcher("torch", "float32", None)
    # The catalogue's own findings would make the hunt step around these graphs.
    matcher.known = []
    entry = next(each for each in matcher.entries if each.spec.name == "graph")
    task, space = Task(entry, *routes()[route], "static", "float32"), Space(entry.spec, "torch")
    hunt = Hunt(task, runner := engine.runner(task), matcher, math.inf)
    for text in texts:
        case = build(space, point_of(space, read_graph(text), {"values": "normal", "batch": 2}))
        (examined,) = GraphWorker(runner.references).examine([case], with_nodes=True)
        hunt.run([(case, examined.nodes)])
    results = [engine.pool.stamp(x, task.backend, task.route) for x in hunt.results()]
    return hunt, results, [each for result in results for each in result.cell.findings]


def test_a_right_backend_has_no_finding(engine):
    _, (result,), findings = hunted(engine, "planted.export", LONG)
    assert (result.cell.status, result.cell.shapes, findings) == ("pass", "dynamic", [])


def test_a_wrong_op_is_cut_out_and_then_stepped_around(engine):
    later = *(f"return F.gelu(input(3) + {n})" for n in range(3)), "return F.silu(input(3))"
    hunt, _, (finding,) = hunted(engine, "planted.export", LONG, *later, faults="gelu")
    assert (finding.kind, finding.condition) == ("value", "ops=gelu")
    assert finding.case.params["dynamic"] == "static" and hunt.stepped_around == 1


def test_one_graph_that_passes_ends_a_suspicion():
    failing = FailingGraphs([(read_graph("return torch.sum(input(2, 3), 0)"), "value", "")])
    suspicions = failing.suspicions(read_graph("return torch.sum(input(2, 3), 1) + 1.0"))
    for outcome in ("value", "value"):
        failing.learn(suspicions, Verdict(outcome))
    assert failing.is_likely_to_fail(suspicions)
    failing.learn(suspicions, Verdict("pass"))
    assert not failing.is_likely_to_fail(suspicions)


def test_each_rule_of_a_routes_optimiser_is_aimed_at_in_turn(engine):
    hunt, _, _ = hunted(engine, "planted.export")
    steering = Steering(hunt.worker, [], 0, {"onnxruntime"})
    for _ in range(math.ceil(len(rules()["onnxruntime"]) / AIMED)):
        steering.note({"onnxruntime"}, [case.id for case in steering.next_round()])
    assert steering.aimed.keys() == {("onnxruntime", rule) for rule in rules()["onnxruntime"]}
    assert min(steering.aimed.values()) >= 1
    assert {x for own in rules().values() for listed in own.values() for x in listed} <= {
        *patterns()
    }


def test_ops_that_fail_only_together_stay_together(engine):
    _, _, (finding,) = hunted(engine, "planted.export", LONG, faults="after:relu:gelu")
    assert (finding.kind, finding.condition) == ("error", "ops=relu gelu")


def test_a_real_fault_is_kept_and_replayed(engine, pytester):
    _, results, (finding,) = hunted(engine, "torch.onnx.ort", FUSED)
    assert (finding.kind, finding.component, finding.part) == ("value", "onnxruntime", "optimiser")
    assert "tanh" not in finding.call and "relu" not in finding.call
    report = Report(Matrix(seed=0, profile="graphs", complete=True, cells=[]))
    for result in results:
        report.add(result)
    write(report, Path("found"))
    assert main(["accept", "found"]) == 0
    assert finding.call in Path("cases/known/onnxruntime.toml").read_text()
    chosen = "--backends=ort", "--oracle-routes=torch.onnx.ort", "--oracle-ops=graph", "-kstatic"
    assert pytester.runpytest_subprocess(*chosen).ret == 0
    (cell,) = read(Path("reports/latest")).matrix.cells
    assert finding.case.id in {each.case.id for each in cell.findings if each.known}


def test_the_command_runs_graphs_and_reports_them(engine, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    engine.faults.write_text("")
    assert main(["graphs", "--backends=planted", "--routes=planted.export", "--budget=0.01"]) == 0
    assert sum(each.passed for each in read(Path("reports/graphs")).matrix.cells) > 24
    assert "planted.export: 32 graphs in" in capsys.readouterr().out


def test_ctrl_c_keeps_what_was_found(engine, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("oracle.runs.graphs.count", interrupt)
    engine.faults.write_text("tanh")
    assert (
        main(["graphs", "--backends=planted", "--routes=planted.export", "--no-workarounds"]) == 2
    )
    matrix = read(Path("reports/graphs"), finished=False).matrix
    assert not matrix.complete
    assert "ops=tanh" in {each.condition for cell in matrix.cells for each in cell.findings}


def test_a_fault_of_the_route_itself_breaks_the_cell_and_loses_no_other_verdict(engine):
    # That route's own code takes one output for granted.
    two, one = "x = input(3)\nreturn x + 1.0, x * 2.0", "return input(3) + 1.0"
    _, (result,), findings = hunted(engine, "planted", two, one)
    assert (result.cell.status, result.cell.passed, findings) == ("broken", 1, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--backends=ort", "--budget=0"], "above 0"),
        (["--backends=ort", "--budget=nan"], "above 0"),
        (["--backends=ort", "--routes=tf.onnx.ort"], "written in PyTorch"),
        (["--backends=tensorflow"], "written in PyTorch"),
        (["--backends=onyx"], "unknown backend"),
    ],
)
def test_bad_arguments(arguments, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["graphs", *arguments]) == 4
    assert words in capsys.readouterr().err


def test_a_kept_graph_that_calls_anything_else_is_refused(pytester):
    pytester.mkdir("cases").joinpath("known").mkdir()
    Path("cases/known/mine.toml").write_text(
        'format = 3\n[[finding]]\nop = "graph"\nroute = "torch.onnx.ort"\nkind = "value"\n'
        "reason = \"x\"\ncondition = {}\nparams = {graph = \"return open('made', 'w')\"}\n"
    )
    result = pytester.runpytest_subprocess("--backends=ort", "--oracle-ops=graph")
    assert result.ret == 4 and "cannot call open" in result.stderr.str()
    assert not Path("made").exists()
