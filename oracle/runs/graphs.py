"""`oracle graphs`: generate graphs for as long as the budget lasts, and report as a run does."""

import datetime
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from oracle.backends import routes
from oracle.core.case import Case
from oracle.core.model import Node
from oracle.core.precision import DEFAULT
from oracle.errors import OracleError
from oracle.execute.graph_worker import GraphWorker
from oracle.execute.options import Options
from oracle.execute.store import Store
from oracle.findings.match import Matcher
from oracle.graphs.calling import GRAPH
from oracle.progress import count
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.report.words import counted
from oracle.runs.graph_hunt import Hunt
from oracle.runs.graph_steering import Steering
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

PROFILE = "graphs"
# The most rounds in a row that may fail to be drawn before the run ends.
LOST_ROUNDS = 2


def hunt_graphs(names: Sequence[str], options: Options, project: Path, store: Store) -> Report:
    """`names` are routes from PyTorch. If it ends early, the matrix is not `complete`."""
    started, matcher = time.monotonic(), Matcher("torch", DEFAULT, project)
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    matrix = Matrix(seed=options.seed, profile=PROFILE, complete=True, started=now, cells=[])
    matrix.settings, deadline = options.settings, started + options.budget
    entry = next(each for each in matcher.entries if each.spec.name == GRAPH)
    tasks = [Task(entry, *routes()[name], "static", DEFAULT) for name in names]
    with closing(Engine(options, store=store)) as engine:
        runners = [*map(engine.runner, tasks)]
        hunts = [Hunt(*pair, matcher, deadline) for pair in zip(tasks, runners, strict=True)]
        worker = hunts[0].worker
        specs = [x for x in matcher.entries if x.spec.torch and not x.spec.needs and x is not entry]
        steering = Steering(worker, specs, options.seed, {x for h in hunts for x in h.optimisers})
        try:
            _share_out(steering, worker, hunts, deadline)
        except KeyboardInterrupt:
            matrix.complete = False
        except OracleError as error:
            # What has been found by now is worth its report.
            matrix.complete = False
            matrix.notes.append(f"Drawing graphs failed, which is no backend's fault: {error}")
        report = Report(matrix)
        for task, hunt in zip(tasks, hunts, strict=True):
            results = hunt.results()
            for result in results:
                report.add(engine.pool.stamp(result, task.backend, task.route))
            ran = counted(sum(each.cell.cases for each in results), "graph")
            matrix.notes.append(
                f"{task.route.name}: {ran} in {hunt.seconds:.0f} s. {hunt.stepped_around} more "
                "were left out, since they have what is known to fail."
            )
    matrix.seconds = round(time.monotonic() - started, 1)
    return report


def _share_out(
    steering: Steering, worker: GraphWorker, hunts: Sequence[Hunt], deadline: float
) -> None:
    """Every route gets each round, so that they share references and exports."""
    started = time.monotonic()
    while True:
        graphs = _next_round(steering, worker)
        for hunt in hunts:
            steering.note(hunt.optimisers, hunt.run(graphs))
        count("running graphs", int(time.monotonic() - started), int(deadline - started))
        if time.monotonic() > deadline:
            return


def _next_round(steering: Steering, worker: GraphWorker) -> list[tuple[Case, list[Node]]]:
    """Torch itself may crash on one odd draw, and that costs only its round."""

    def drawn() -> list[tuple[Case, list[Node]]]:
        cases = steering.next_round()
        examined = worker.examine(cases, with_nodes=True)
        return [(case, x.nodes) for case, x in zip(cases, examined, strict=True) if x.tensors]

    for _ in range(LOST_ROUNDS):
        with suppress(OracleError):
            return drawn()
    return drawn()
