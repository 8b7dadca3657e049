"""A worker's answers about rewrites."""

import functools
import inspect
import re
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable
from typing import Any

from oracle.core.case import Case
from oracle.core.change import Change, Site
from oracle.core.model import Declared
from oracle.core.rewrite import DECOMPOSITION, SUFFIXES, Rewrite
from oracle.discovery.sources import spec_in
from oracle.frameworks.formats import format_of
from oracle.judge.exceptions import summary
from oracle.rewrites.applied import Log
from oracle.rewrites.editors import EDITORS, Editor, Place
from oracle.rewrites.library import rewrites_for
from oracle.rewrites.script import fix_script
from oracle.stages import tf_model, torch_model
from oracle.worker import messages
from oracle.worker.run_route import job_of

# A model is timed for about this long.
TIMING_SECONDS = 0.02


def about_rewrites(request: messages.Edit | messages.WriteScript) -> messages.Reply:
    if isinstance(request, messages.Edit):
        return _edit(request)
    rewrites = rewrites_for(EDITORS[request.source].graph, request.user_rewrites)
    rounds, functional = request.rounds, request.functional
    return messages.Text(fix_script(request.source, rounds, functional, rewrites, request.reached))


def _edit(request: messages.Edit) -> messages.Edited:
    editor = EDITORS[request.source]
    # In a folder of its own, since large weights go beside it under a name that it holds.
    file = f"{tempfile.mkdtemp(dir=request.folder)}/model{SUFFIXES[request.source]}"
    rewrites = rewrites_for(editor.graph, request.user_rewrites)
    changes = [(rewrites[each.rewrite], each.calls) for each in request.changes]
    sites: list[list[Site]] = [[] for _ in changes]
    log: Log = {}
    try:
        model = _model(request, editor)
        model = editor.apply(model, changes, lambda place, site: sites[place].insert(0, site), log)
        editor.write(model, file, [*request.case.runs[0]])
        nodes = [*editor.nodes(model)]
        reached = {op: [*each.values()] for op, each in log.items()}
        edited = messages.Edited(file, "", sites, len(nodes), reached)
        if request.with_outputs:
            _run(edited, request.case, request.timed)
    except Exception as error:
        return messages.Edited(problem=summary(error))
    _offer(edited, nodes, [x for x in rewrites.values() if request.all_options or x.error])
    return edited


def _model(request: messages.Edit, editor: Editor) -> Any:
    if isinstance(request.subject, messages.ModelFile):
        return editor.read(request.subject.path)
    spec = spec_in(request.subject.source, request.subject.op)
    job = job_of(spec, request.subject, request.source, request.packed or [request.case])
    if request.source == "torch":
        torch_model.EXPORT.speed_up()
        return torch_model.EXPORT.run(torch_model.MODULE.run(None, job), job)
    from oracle.frameworks.tf_models import TfModel

    declared = {
        each.name: Declared(each.example.dtype.name, job.shapes[each.name]) for each in job.feeds
    }
    model = TfModel(tf_model.FUNCTION.run(None, job), declared)
    return editor.read(model.for_routes(request.case, request.folder))


def _run(edited: messages.Edited, case: Case, timed: bool) -> None:
    """From its file, so that what is proved is what was written."""
    read = format_of(edited.file).open
    assert read is not None
    model = read(edited.file)
    runs = [*map(case.laid_out, range(len(case.runs)))]
    for run, inputs in enumerate(runs):
        earlier = [runs[each] for each in case.hidden_calls(run)]
        try:
            edited.outputs.append([*model.run(inputs, earlier).values()])
        except Exception:
            if not (run and model.is_an_export):
                raise
            # An export refuses some sizes at which its graph is right. Converters drop its guards.
            graph = model.graph(inputs)
            edited.outputs.append(graph.run(graph.whole, inputs, earlier=earlier))
    if not timed:
        return
    timer = timeit.Timer(lambda: model.run(runs[0]), timer=time.process_time)
    once = timer.timeit(1)
    edited.seconds = min(timer.repeat(int(TIMING_SECONDS / max(once, 1e-4)), 1), default=once)


def _offer(edited: messages.Edited, nodes: list[Place], rewrites: Iterable[Rewrite]) -> None:
    """List the changes that could come next, and why the other rewrites of these ops could not."""
    for rewrite in rewrites:
        calls: dict[str, dict[str, None]] = {}
        for op, call, why_not in nodes:
            if not rewrite.takes(op) or call in calls.get(op, ()):
                continue
            if not (why := _reason(why_not, rewrite)):
                # torch decomposes every node of an op, or none.
                calls.setdefault(op, {})[op if rewrite.order == DECOMPOSITION else call] = None
            elif not rewrite.ops[0].endswith("*"):
                edited.declined.setdefault(op, {})[rewrite.name] = why
        edited.options += [
            Change(
                rewrite.name,
                op,
                tuple(each),
                rewrite.summary,
                rewrite.cost,
                rewrite.order,
                rewrite.error,
                _code(rewrite),
                rewrite.reads,
            )
            for op, each in calls.items()
        ]


@functools.cache
def _code(rewrite: Rewrite) -> str:
    """Without its decorator."""
    return re.sub(
        r"(?s)\A.*?^(?=def )", "", inspect.getsource(rewrite.function), flags=re.M
    ).strip()


def _reason(why_not: Callable[[Rewrite], str], rewrite: Rewrite) -> str:
    try:
        return why_not(rewrite)
    except Exception:
        # Applying it will raise too, and so tell its author why.
        return ""
