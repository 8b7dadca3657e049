"""`oracle graphs`: generate graphs for as long as the budget lasts, and report as a run does."""

import datetime
import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from oracle.backends import routes
from oracle.core.case import Case
from oracle.core.precision import DEFAULT
from oracle.discovery.catalogue import Entry
from oracle.errors import OracleError
from oracle.execute.graph_worker import GraphWorker
from oracle.execute.options import Options
from oracle.execute.store import Store
from oracle.findings.match import Matcher
from oracle.graphs.calling import GRAPH
from oracle.graphs.reading import read_graph
from oracle.progress import count
from oracle.report.records import Matrix
from oracle.report.store import Report
from oracle.report.words import counted
from oracle.runs.graph_hunt import Hunt
from oracle.runs.matrix import Engine
from oracle.runs.plan import Task

PROFILE = "graphs"
# The graphs of one round, and how many are drawn to choose those from.
ROUND, DRAWN = 32, 64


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
        worker = GraphWorker(runners[0].references)
        specs = [x for x in matcher.entries if x.spec.torch and not x.spec.needs and x is not entry]
        try:
            _share_out(_rounds(worker, specs, options.seed), worker, hunts, deadline)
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
    rounds: Iterator[list[Case]], worker: GraphWorker, hunts: Sequence[Hunt], deadline: float
) -> None:
    """Every route gets each round, so that they share references and exports."""
    started = time.monotonic()
    for cases in rounds:
        examined = worker.examine(cases, with_nodes=True)
        graphs = [(case, x.nodes) for case, x in zip(cases, examined, strict=True) if x.tensors]
        for hunt in hunts:
            hunt.run(graphs)
        count("running graphs", int(time.monotonic() - started), int(deadline - started))
        if time.monotonic() > deadline:
            return


def _rounds(worker: GraphWorker, specs: Sequence[Entry], seed: int) -> Iterator[list[Case]]:
    """Of the graphs that are drawn, those go first whose ops and pairs of ops have run least."""
    ran: Counter[str] = Counter()

    def novelty(case: Case) -> float:
        features = read_graph(case.params["graph"]).features
        # By the root, since a large graph costs more, and is likelier to meet a known fault.
        return sum(1 / (1 + ran[each]) for each in features) / len(features) ** 0.5

    for number in itertools.count():
        drawn, chosen = worker.draw(specs, f"{seed} {number}", DRAWN), list[Case]()
        while drawn and len(chosen) < ROUND:
            chosen.append(drawn.pop(max(range(len(drawn)), key=lambda i: novelty(drawn[i]))))
            ran.update(read_graph(chosen[-1].params["graph"]).features)
        yield chosen
