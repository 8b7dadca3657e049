"""What `oracle fix` adds for a generative model: one folder for its parts, and its greedy text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from oracle.core.fix import RouteFix
from oracle.core.generation import Generation
from oracle.core.verdict import Reference
from oracle.errors import OracleError
from oracle.execute.process import WorkerDied
from oracle.runs.check_route import RouteCheck
from oracle.worker import messages


def joined(parts: Sequence[RouteFix]) -> RouteFix:
    """The record of a model that ships as these parts, each in a folder of its name."""
    first, problems = parts[0], [f"the {x.part}: {x.problem}" for x in parts if not x.verified]
    return RouteFix(
        route=first.route,
        backend=first.backend,
        label=first.label,
        precision=first.precision,
        verified=not problems,
        problem="; ".join(problems),
        diagnosis=parts[-1].diagnosis,
        parts=[*parts],
    )


def after_generating(
    record: RouteFix, script: Path, check: RouteCheck, generation: Generation
) -> RouteFix:
    """The record with the greedy text of both sides. It is unverified if they part at no tie.

    The final check gave each step the source's cache. Here `script` feeds itself, as it will.
    """
    executor, options = check.runner.executor, check.options
    request = messages.Generate(str(script), str(options.model), generation, options.trust)
    reply: Any
    try:
        reply = executor.pool.target(executor.backend, executor.route).request(
            request, executor.timeout
        )
    except WorkerDied as death:
        reply = messages.OracleFault(str(death))
    if not isinstance(reply, messages.Generated):
        if not executor.route.inspection:
            raise OracleError(f"run.py fails to generate: {reply.message}")
        # Its runtime may be absent.
        why = reply.message.splitlines()[0]
        return replace(record, generated=[f"run.py could not generate here: {why}"])
    texts = [f"greedy text of the source: {reply.texts[0]!r}", f"and of run.py: {reply.texts[1]!r}"]
    pairs = enumerate(zip(generation.tokens, reply.tokens, strict=True))
    step = next((place for place, (one, other) in pairs if one != other), None)
    if step is None:
        return replace(record, generated=[*texts, f"their {len(reply.tokens)} tokens are the same"])
    gap = float(generation.gaps[step, reply.tokens[step]])
    parting = f"at token {step + 1}, where the source has the two logits {gap:.2g} apart"
    if record.diagnosis:
        # Its loss has been judged, and any loss may change a token.
        return replace(record, generated=[*texts, f"they part {parting}"])
    if gap <= _widest_tie(check.runner.source.reference):
        return replace(record, generated=[*texts, f"they part {parting}: a tie within the bound"])
    problem = f"run.py's greedy text parts from the source's {parting}"
    return replace(record, generated=texts, verified=False, problem=problem)


def _widest_tie(reference: Reference) -> float:
    """Two logits can change places if each is off by its bound."""
    logits = reference.runs[0][0].bound
    return 2 * float(logits[np.isfinite(logits)].max(initial=0))
