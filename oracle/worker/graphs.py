"""Answer the requests of `oracle graphs`."""

import itertools
import random

from oracle.discovery.sources import spec_in
from oracle.generate.space import Space
from oracle.graphs.calling import GRAPH
from oracle.worker import messages


def about_graphs(request: messages.GraphRequest) -> messages.Reply:
    # These import torch, which a worker for another framework may lack.
    from oracle.frameworks.generating.drawing import Drawing
    from oracle.frameworks.generating.trial import try_graph
    from oracle.frameworks.simulated_reference import nodes_of

    spec = spec_in(request.source, GRAPH)
    if isinstance(request, messages.DrawGraphs):
        specs = [spec_in(*each) for each in request.specs]
        drawing = Drawing(Space(spec, "torch"), specs, random.Random(request.seed))
        cases = itertools.islice(drawing.cases(request.first), request.count)
        return messages.DrawnGraphs([*cases])
    examined = []
    for case in request.cases:
        tensors = try_graph(case)
        try:
            nodes = nodes_of(spec, case) if tensors and request.with_nodes else []
        except RuntimeError:
            # oneDNN refuses some operands that torch's own kernels take, such as an integer bias.
            tensors, nodes = {}, []
        examined.append(messages.ExaminedGraph(tensors, nodes))
    return messages.ExaminedGraphs(examined)
