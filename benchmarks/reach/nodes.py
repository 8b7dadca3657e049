"""The share of Core ATen, and of the nodes of the benchmark's torch models, that has a spec.

It needs torchvision, timm and transformers, which downloads the pretrained models.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from oracle.discovery.names import catalogue_names

sys.path.insert(0, str(Path(__file__).parents[1]))

import models

NAMED = {name for names in catalogue_names().values() for name in names}


def core_aten() -> set[str]:
    # torch lists its ops only here.
    names = (name[6:] for name in torch._C._dispatch_get_all_op_names() if name[:6] == "aten::")
    return {
        f"aten.{op}"
        for op, overload in (name.partition(".")[::2] for name in names)
        if torch.Tag.core in getattr(getattr(torch.ops.aten, op), overload or "default").tags
    }


def ops(model: Any, inputs: Any) -> Iterator[str]:
    """Of each node that computes a tensor. An assertion does not, nor a pick from a tuple."""
    arguments = ((), inputs) if isinstance(inputs, dict) else ((inputs,), {})
    for module in torch.export.export(model, *arguments).graph_module.modules():
        for node in module.graph.nodes:
            if hasattr(node.target, "overloadpacket") and node.meta.get("val") is not None:
                # An op in place counts as the op itself, as it does in `oracle scan`.
                name = str(node.target.overloadpacket)
                yield name if name in NAMED else name.removesuffix("_")


def main() -> None:
    core = core_aten()
    print(f"Core ATen: {len(core & NAMED)} of {len(core)} ops have a spec")
    nodes: Counter[str] = Counter()
    for name in models.TORCH:
        nodes.update(ops(*vars(models)[name]()))
    lacking = Counter({op: count for op, count in nodes.items() if op not in NAMED})
    share = 1 - lacking.total() / nodes.total()
    print(f"{len(models.TORCH)} models: {share:.2%} of {nodes.total()} nodes have a spec")
    print(*(f"{count} {op}" for op, count in lacking.most_common()), sep="\n")


if __name__ == "__main__":
    main()
