"""Cut small subgraphs out of real architectures, and write them to `cases/patterns/models.toml`.

It needs transformers. A subgraph is kept if it has a pair of ops that no other pattern has.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit
import torch
import transformers
from patterns import cases_of

from oracle.frameworks.generating.recording import NotAGraph, Recorder, leaf_like
from oracle.frameworks.generating.trial import MOST_ELEMENTS
from oracle.graphs.graph import Graph, Leaf
from oracle.graphs.patterns import patterns
from oracle.graphs.reading import read_graph

sys.path.append(str(Path(__file__).parents[1]))
from models import SMALL, UNSEEN

FILE = Path(__file__).parents[2] / "cases/patterns/models.toml"
HEAD = "# Subgraphs of real architectures. `benchmarks/reach/cut_models.py` writes this file.\n"
# In place of these sizes of a configuration, so that a subgraph's tensors are small.
NARROW = {"hidden_size": 16, "intermediate_size": 24, "hidden_dim": 24, "head_dim": 4}
NARROW |= {"ffn_dim": 24, "word_embed_proj_dim": 16, "rotary_dim": 2, "embedding_size": 8}
STEPS, FOR_EACH_MODEL = 6, 5


class ModelRecorder(Recorder):
    """What an op outside the vocabulary gives is a leaf, as a weight is."""

    def __init__(self) -> None:
        super().__init__({})
        self.leaves: dict[str, Leaf] = {}

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__.endswith("_") and not function.__name__.startswith("_"):
            return function(*args, **(kwargs or {}))
        try:
            return super().__torch_function__(function, _, args, kwargs)
        except NotAGraph:
            return function(*args, **(kwargs or {}))

    def text(self, value: Any) -> str:
        if torch.is_tensor(value) and id(value) not in self.named:
            name = f"leaf{len(self.leaves)}"
            self.leaves[name] = leaf_like(value.detach().numpy(), value.requires_grad)
            self.named[id(value)] = name, value
        return super().text(value)


def subgraphs(name: str) -> Iterator[Graph]:
    """One that ends at each op of the model, with the nearest ops before it."""
    kind, _, options = (SMALL | UNSEEN)[name]
    options = options | {size: NARROW[size] for size in NARROW.keys() & options.keys()}
    config = transformers.AutoConfig.for_model(name.replace("_v2", "-v2"), **options)
    model = transformers.AutoModel.from_config(config, attn_implementation="eager").eval()
    given = [torch.randn((2, 3, 32, 32) if kind == "image" else (1, 1200))]
    if kind == "text":
        given = [torch.randint(3, 100, (2, 5))]
    with torch.no_grad(), ModelRecorder() as recorder:
        model(*given)
    values = {name: value for name, value in recorder.named.values() if torch.is_tensor(value)}
    whole = Graph(recorder.leaves, recorder.steps, ())
    for last in filter(values.__contains__, whole.steps):
        inside = [last]
        for each in inside:
            earlier = [x for x in whole.operands(each) if x in whole.steps and x not in inside]
            inside += earlier if len(inside) < STEPS else [x for x in earlier if x not in values]
        graph = Graph(whole.leaves, {x: whole.steps[x] for x in inside}, (last,))
        for cut in {x for each in inside for x in whole.operands(each)} & whole.steps.keys():
            if cut not in inside:
                graph = graph.with_leaf(cut, leaf_like(values[cut].detach().numpy(), False))
        yield graph.tidied()


def is_valid(graph: Graph) -> bool:
    try:
        cases = cases_of(read_graph(str(graph))) if graph.inputs else []
    except (ValueError, SyntaxError):
        return False
    return bool(cases) and cases[0].elements <= MOST_ELEMENTS


def pairs(graph: Graph) -> set[tuple[str, str]]:
    steps = graph.steps
    return {(steps[x].op, steps[y].op) for y in steps for x in graph.operands(y) if x in steps}


def main() -> None:
    torch.manual_seed(0)
    others = [graph for name, graph in patterns().items() if not name.startswith(FILE.stem)]
    seen, kept = set().union(*map(pairs, others)), {}
    for name in SMALL | UNSEEN:
        found = [*filter(is_valid, (x for x in subgraphs(name) if pairs(x) - seen))]
        for number in range(1, FOR_EACH_MODEL + 1):
            best = max(found, key=lambda graph: len(pairs(graph) - seen), default=None)
            if best and pairs(best) - seen:
                seen |= pairs(best)
                kept[f"{name}_{number}"] = tomlkit.string(f"{best}\n", multiline=True)
    FILE.write_text(f"{HEAD}\n{tomlkit.dumps(kept)}")
    print(f"{len(kept)} subgraphs")


if __name__ == "__main__":
    main()
