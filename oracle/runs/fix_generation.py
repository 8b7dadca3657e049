"""What `oracle fix` adds for a generative model: one folder for its parts, and its greedy text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from oracle.core.fix import RouteFix
from oracle.core.generation import Generation
from oracle.errors import OracleError
from oracle.execute.executor import Executor
from oracle.execute.process import WorkerDied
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
        parts=[each if not problems else replace(each, files={}) for each in parts],
    )


def greedy_lines(
    executor: Executor, folder: Path, model: str, generation: Generation, trust: bool
) -> list[str]:
    """The text of the source, and that of the `run.py` in the folder."""
    request = messages.Generate(str(folder.absolute() / "run.py"), model, generation, trust)
    reply: Any
    try:
        reply = executor.pool.target(executor.backend, executor.route).request(
            request, executor.timeout
        )
    except WorkerDied as death:
        reply = messages.OracleFault(str(death))
    if not isinstance(reply, messages.Generated):
        if executor.route.inspection:
            # Its runtime may be absent.
            return [f"run.py could not generate here: {reply.message.splitlines()[0]}"]
        raise OracleError(f"{request.script} fails to generate: {reply.message}")
    lines = [f"greedy text of the source: {reply.texts[0]!r}", f"and of run.py: {reply.texts[1]!r}"]
    pairs = enumerate(zip(generation.tokens, reply.tokens, strict=True))
    if (step := next((place for place, (one, other) in pairs if one != other), None)) is None:
        return [*lines, f"their {len(reply.tokens)} tokens are the same"]
    margin = generation.margins[step]
    return [*lines, f"they part at token {step + 1}, where two logits are {margin:.2g} apart"]
