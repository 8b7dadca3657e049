"""A node as a case of the catalogue: the known findings that it has, or is likely to have."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from oracle.backends import routes
from oracle.core import conditions
from oracle.core.case import frozen
from oracle.core.finding import UNDECIDED
from oracle.core.model import Node
from oracle.core.precision import DEFAULT
from oracle.core.verdict import Verdict
from oracle.discovery import catalogue
from oracle.discovery.catalogue import Entry
from oracle.discovery.names import specs_of
from oracle.findings import known_files
from oracle.findings.known import Known
from oracle.generate.layouts import LAYOUTS
from oracle.generate.space import CONSTANT_INPUT, INPUT_LAYOUT, Point, Space
from oracle.graphs.calling import GRAPH
from oracle.graphs.reading import read_graph
from oracle.route import Route, Stage


@dataclass
class Matcher:
    # "torch", "tf" or "onnx".
    source: str
    precision: str
    # A project's own specs are code, and are run only if it is given.
    project: Path | None

    @cached_property
    def entries(self) -> list[Entry]:
        return catalogue.find(self.project) if self.project else catalogue.built_in()

    @cached_property
    def known(self) -> list[Known]:
        recorded = known_files.load(self.project or catalogue.BUILT_IN.parent, self.entries)
        return [each for each in recorded if not each.is_quantised]

    def entry_of(self, node: Node) -> Entry | None:
        return next(iter(specs_of(node.op, self.source, self.entries)), None)

    def on_route(self, entry: Entry, route: str) -> list[Known]:
        """The op's findings on the route, or else on one that shares the library at fault."""
        found = [k for k in self.known if k.op == entry.spec.name]
        if self.source != "onnx" and any(k.route == route for k in self.known):
            return [each for each in found if each.route == route]
        return [each for each in found if self._is_shared(each, route)]

    def _is_shared(self, known: Known, route: str) -> bool:
        """Whether its own route has the library at fault in common with this one."""
        if known.route not in routes():
            return False
        (backend, own), (theirs, other) = routes()[route], routes()[known.route]
        if self.source == "onnx":
            is_own = known.of_cause.component == backend.module
            return is_own and _after_onnx(other) == _after_onnx(own)
        return theirs is backend and other.source == own.source

    def finding_among(
        self, nodes: Sequence[Node], verdict: Verdict, route: str, component: str = UNDECIDED
    ) -> Known | None:
        """The known finding that explains how these nodes failed, as one of them would alone.

        Once experiments have named the `component`, a wrong result is matched as an error is.
        """
        found: dict[str, Known] = {}
        for node in nodes:
            entry = self.entry_of(node)
            for each in self.on_route(entry, route) if entry else ():
                # Nodes that are wrong only together do not have the fault of one of them.
                is_blamed = each.of_cause.component == component and len(nodes) == 1
                is_identified = bool(each.error) or is_blamed
                if not _is_error_of(each, verdict):
                    continue
                if (is_identified or len(nodes) == 1) and self._holds(each, node, is_identified):
                    found.setdefault(each.of_cause.id, each)
        if not found and self.source == "torch":
            kept = (x for x in self.known if (x.op, x.route) == (GRAPH, route))
            found = {x.of_cause.id: x for x in kept if _is_graph_of(x, nodes, verdict, component)}
        if not found and len(nodes) > 1:
            # The spec of a pattern has no one op, so only its error tells it.
            fused = (x for x in self.known if x.route == route and _is_of_a_fusion(x, component))
            found = {x.of_cause.id: x for x in fused if _is_error_of(x, verdict)}
        if not found:
            # Another op may be lowered to this one, as a sort is to a top-k.
            named = (x for x in self.known if self._is_shared(x, route) and _names(x, nodes))
            found = {x.of_cause.id: x for x in named if _is_error_of(x, verdict)}
        # A component can have two causes in one op, and the experiments do not tell them apart.
        return (
            next(iter(found.values()), None) if component == UNDECIDED or len(found) == 1 else None
        )

    def _holds(self, known: Known, node: Node, is_identified: bool) -> bool:
        """For a finding that is otherwise identified, what the node does not tell need not hold."""
        told = self.told_facts(node, _source_of(known))
        condition = [
            {
                s: x
                for s, x in clauses.items()
                if not is_identified or conditions.split(s)[0] in told
            }
            for clauses in known.condition
        ]
        return conditions.holds(condition, told)

    def told_facts(self, node: Node, source: str) -> Point:
        """Those of its spec's parameters and traits that the node itself tells."""
        entry = self.entry_of(node)
        assert entry is not None
        # An optional argument that the node lacks was omitted.
        optional = {n: None for n, c in entry.spec.params.items() if not callable(c) and None in c}
        return _with_traits(entry, source, optional | facts_of(node, self.precision), False)

    def forecast(self, node: Node, route: str) -> list[Known]:
        """Those whose conditions it is likely to meet."""
        entry = self.entry_of(node)
        return [
            each
            for each in (self.on_route(entry, route) if entry else ())
            if conditions.holds(each.condition, self._likely_facts(node, _source_of(each)))
        ]

    def _likely_facts(self, node: Node, source: str) -> Point:
        """Its spec's parameters and traits, with the simplest choice for what it does not tell."""
        entry, told = self.entry_of(node), facts_of(node, self.precision) | {"values": "normal"}
        assert entry is not None
        return _with_traits(entry, source, told, complete=True)


def facts_of(node: Node, precision: str) -> Point:
    """The parameters that the node tells."""
    given = {name: frozen(value) for name, value in node.attributes.items()}
    if given.get("dilation") in ((1,), (1, 1), (1, 1, 1)):
        # A layer passes this on, where a spec omits it.
        del given["dilation"]
    moving = {axis for each in node.tensors for axis in each.dynamic}
    facts = given | {
        "dynamic": "sizes" if moving - {0} else "batch" if moving else "static",
        "weights": "constant" if any(each.constant for each in node.tensors) else "runtime",
        "precision": precision,
        # No node tells this, and a finding that needs it is not that of a usual node.
        CONSTANT_INPUT: None,
    }
    # The first tensor of a selection is its condition.
    data = node.tensors[1:] if re.search(r"(?i)where|^select", node.op) else node.tensors
    for x, name in zip(data, ("dtype", "other_dtype"), strict=False):
        facts[name] = "float" if x.dtype.startswith("float") else x.dtype
    for x in data[:1]:
        facts["rank"] = len(x.shape)
        # A node always tells its layout, so that a usual one is not taken for a rare one.
        orders = {tuple(order(len(x.shape))): name for name, order in LAYOUTS.items()}
        facts[INPUT_LAYOUT] = orders.get(tuple(x.layout)) if x.layout else None
        if node.op.startswith("aten.") and len(x.shape) == 4:
            facts |= zip(("batch", "channels", "height", "width"), x.shape, strict=True)
    facts |= _optional_tensors(node)
    if isinstance(given.get("other"), int | float):
        facts |= {"other": "scalar", "scalar": given["other"]}
    if "grid_sampler" in node.op:
        facts |= zip(("grid_height", "grid_width"), node.tensors[-1].shape[1:3], strict=False)
        facts["mode"] = ("bilinear", "nearest", "bicubic")[given["interpolation_mode"]]
        facts["padding_mode"] = ("zeros", "border", "reflection")[given["padding_mode"]]
    elif mode := re.search(r"upsample_(\w+?)2d(_aa)?", node.op):
        facts |= {"mode": mode[1].replace("_", "-"), "antialias": bool(mode[2]) or None}
        facts |= {"size": given.get("output_size"), "scale_factor": given.get("scale_factors")}
    return facts


def _optional_tensors(node: Node) -> Point:
    """Whether a layer has a weight and a bias. One that is passed as None is an attribute."""
    if re.match(r"aten\.(linear|conv(_transpose)?\dd|_?convolution)\.", node.op):
        return {"bias": len(node.tensors) > 2}
    if re.match(r"aten\.(batch|instance)_norm\.", node.op):
        return {name: name not in node.attributes for name in ("weight", "bias")}
    if re.match(r"aten\.(layer|group|rms)_norm\.", node.op):
        has_weight = len(node.tensors) > 1 and "weight" not in node.attributes
        return {"weight": has_weight, "bias": len(node.tensors) > 1 + has_weight}
    return {}


def _names(known: Known, nodes: Sequence[Node]) -> bool:
    """Whether its error is a sentence that names the op of the one node."""
    words = re.findall(r"\w+", known.error)
    return len(nodes) == 1 and len(words) > 3 and nodes[0].op in words


def _is_of_a_fusion(known: Known, component: str) -> bool:
    is_optimisers = (known.of_cause.component, known.of_cause.part) == (component, "optimiser")
    return is_optimisers and len(known.error.split()) > 3


def _is_error_of(known: Known, verdict: Verdict) -> bool:
    return known.kind == verdict.outcome and known.error in verdict.signature


def _is_graph_of(kept: Known, nodes: Sequence[Node], verdict: Verdict, component: str) -> bool:
    """Whether these nodes have the ops and the dtypes of a kept graph, and fail as it does."""
    if not _is_error_of(kept, verdict):
        return False
    graph = read_graph(kept.params["graph"])
    ops = sorted(node.op.split(".")[1] for node in nodes if node.op.startswith("aten."))
    dtypes = {leaf.dtype for leaf in graph.leaves.values()} - {DEFAULT}
    # One op on floats fails for its arguments or its layout, and those are not compared.
    is_telling = kept.of_cause.component == component and (len(ops) > 1 or bool(dtypes))
    return (
        (bool(kept.error) or is_telling)
        and ops == sorted(step.op for step in graph.steps.values())
        and dtypes <= {each.dtype for node in nodes for each in node.tensors}
    )


def _after_onnx(route: Route) -> Sequence[Stage]:
    return [*itertools.dropwhile(lambda stage: stage.takes != "onnx", route.stages)]


def _source_of(known: Known) -> str:
    return routes()[known.route][1].source


def _with_traits(entry: Entry, source: str, facts: Point, complete: bool) -> Point:
    space = Space(entry.spec, source)
    try:
        return space.facts(space.pinned(facts) if complete else facts)
    except Exception:
        # A spec's own functions expect the catalogue's choices.
        return facts
