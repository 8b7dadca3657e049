"""A node as a case of the catalogue: the known finding that it has, and rewrites that help."""

import re
from collections.abc import Sequence
from typing import Any

from oracle.core import conditions
from oracle.core.case import Case, frozen
from oracle.core.finding import Workaround
from oracle.core.model import Node, Piece, argument
from oracle.core.quantisation import INT8
from oracle.core.verdict import Verdict
from oracle.discovery.catalogue import Entry
from oracle.errors import OracleError
from oracle.execute.piece_runner import PieceRunner
from oracle.findings.known import Known
from oracle.generate.build import layout
from oracle.generate.space import Point, Space
from oracle.worker import messages

# Patterns for the ops that ATen and the catalogue name differently.
NAMES = {
    "grid_sampler(_2d)?": "grid_sample",
    "_?upsample_.*2d(_aa)?": "upsample",
    "affine_grid_generator": "affine_grid",
    "log_sigmoid": "logsigmoid",
    "to|_to_copy": "cast",
    "view": "reshape",
    "im2col": "unfold",
}


def entry_of(node: Node, entries: Sequence[Entry]) -> Entry | None:
    name = re.sub(r"^aten\.|_?\.\w+$", "", node.op)
    name = next((new for old, new in NAMES.items() if re.fullmatch(old, name)), name)
    return next((each for each in entries if name in (each.spec.name, *each.spec.aliases)), None)


def facts_of(node: Node, piece: Piece) -> Point:
    """The parameters that the node tells. A parameter that it leaves at its default is None."""
    case, given = piece.case, {name: frozen(value) for name, value in node.attributes.items()}
    arrays = _arguments(node, piece)
    moving = {axis for axes in case.symbols.values() for axis, _ in axes}
    facts = given | {
        "dynamic": "sizes" if moving - {0} else "batch" if moving else "static",
        "weights": "constant" if case.constants else "runtime",
        "precision": case.precision,
    }
    if arrays:
        x = case.inputs(0)[arrays[0]]
        facts |= {"dtype": "float" if x.dtype.kind == "f" else x.dtype.name, "rank": x.ndim}
        facts |= zip(
            ("batch", "channels", "height", "width"), x.shape * (x.ndim == 4), strict=False
        )
    if "grid_sampler" in node.op:
        grid = case.inputs(0)[arrays[1]].shape
        facts |= {"grid_height": grid[1], "grid_width": grid[2]}
        facts["mode"] = ("bilinear", "nearest", "bicubic")[given["interpolation_mode"]]
        facts["padding_mode"] = ("zeros", "border", "reflection")[given["padding_mode"]]
    elif mode := re.search(r"upsample_(\w+?)2d(_aa)?", node.op):
        facts |= {"mode": mode[1].replace("_", "-"), "antialias": bool(mode[2]) or None}
        facts |= {"size": given.get("output_size"), "scale_factor": given.get("scale_factors")}
    return facts


def known_finding(
    entry: Entry, facts: Point, verdict: Verdict, route: str, known: Sequence[Known]
) -> Known | None:
    space = Space(entry.spec, "torch")
    # An optional argument that the node lacks was omitted.
    optional = {n: None for n, c in entry.spec.params.items() if not callable(c) and None in c}
    told = optional | facts
    for each in (k for k in known if k.precision != INT8):
        same = (each.op, each.route, each.kind) == (entry.spec.name, route, verdict.outcome)
        if not same or each.error not in verdict.signature:
            continue
        # An error's words identify it, so what the node does not tell need not hold.
        condition = [
            {
                s: tests
                for s, tests in clauses.items()
                if not each.error or conditions.split(s)[0] in told
            }
            for clauses in each.condition
        ]
        if conditions.holds(condition, _with_traits(space, told)):
            return each
    return None


def rewrites(
    entry: Entry, facts: Point, node: Node, piece: Piece, runner: PieceRunner
) -> list[Workaround]:
    """Each is run on the node's own inputs, and held to the node's own outputs."""
    if not entry.spec.rewrites:
        return []
    space = Space(entry.spec, "torch")
    point = space.pinned(facts)
    names = dict(zip(_arguments(node, piece), layout(space, point), strict=False))

    def renamed(named: dict[str, Any]) -> dict[str, Any]:
        return {names[name]: value for name, value in named.items() if name in names}

    own = piece.case
    case = Case(point, renamed(own.constants), [*map(renamed, own.runs)], renamed(own.symbols))
    found = []
    for name in entry.spec.rewrites:
        if space.covers(point, name):
            subject = messages.SpecCall(entry.source, entry.spec.name, name)
            try:
                passed = runner.executor.alone(subject, case, piece.reference).outcome == "pass"
            except OracleError:
                # The rewrite was not written for such a node.
                continue
            found.append(Workaround(name, 1, int(passed)))
    return found


def _arguments(node: Node, piece: Piece) -> list[str]:
    """The node's tensors, in order, by their names in the piece."""
    return [name for name in map(argument, node.inputs) if name in piece.case.inputs(0)]


def _with_traits(space: Space, facts: Point) -> Point:
    try:
        return space.facts(facts)
    except (TypeError, ValueError, IndexError):
        # A trait expects the catalogue's own choices.
        return facts
