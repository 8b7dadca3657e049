"""Note which of each optimiser's rules change a graph. TFLite's are native, and tell nothing."""

import os
import re
import tempfile
from collections import Counter
from typing import Any

from handlers import Reach


def onnxscript() -> Reach:
    from onnxscript import rewriter

    reach = Reach()

    def watch(place: int, rule: Any) -> None:
        # A rule that is a function has no name, and one that commutes is there twice.
        name, attempt = rule.name or f"unnamed {place}", rule.try_rewrite
        reach.registered.add(name)

        def noted(*args: Any, **kwargs: Any) -> Any:
            if (replacement := attempt(*args, **kwargs)) is not None:
                reach.entered.add(name)
            return replacement

        rule.try_rewrite = noted

    for place, rule in enumerate(rewriter._DEFAULT_REWRITE_RULES):
        watch(place, rule)
    return reach


def coremltools() -> Reach:
    from coremltools.converters.mil.mil.passes.graph_pass import AbstractGraphPass

    reach, apply = Reach(), AbstractGraphPass.__call__

    def ops(program: Any) -> list[Any]:
        return [op for function in program.functions.values() for op in function.operations]

    def noted(self: Any, program: Any) -> None:
        before = ops(program)
        apply(self, program)
        reach.registered.add(type(self).__name__)
        if ops(program) != before:
            reach.entered.add(type(self).__name__)

    AbstractGraphPass.__call__ = noted
    return reach


def tf2onnx() -> Reach:
    from tf2onnx.optimizer.optimizer_base import GraphOptimizerBase

    reach, optimize = Reach(), GraphOptimizerBase.optimize

    def noted(self: Any, graph: Any, *args: Any) -> Any:
        before = Counter(node.type for node in graph.get_nodes())
        graph = optimize(self, graph, *args)
        reach.registered.add(type(self).__name__)
        if Counter(node.type for node in graph.get_nodes()) != before:
            reach.entered.add(type(self).__name__)
        return graph

    GraphOptimizerBase.optimize = noted
    return reach


def onnxruntime() -> Reach:
    """Its log names each transformer, and counts all the small rules of one level as one."""
    import onnxruntime

    reach, session = Reach(), onnxruntime.InferenceSession

    def noted(model: str, options: Any, providers: Any) -> Any:
        options.log_severity_level = 1
        stderr = os.dup(2)
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            os.dup2(log.fileno(), 2)
            try:
                return session(model, options, providers)
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)
                log.seek(0)
                found = re.findall(r"GraphTransformer (\S+) modified: (\d)", log.read())
                reach.registered |= {name for name, _ in found}
                reach.entered |= {name for name, modified in found if modified == "1"}

    onnxruntime.InferenceSession = noted
    return reach


WATCHERS = {
    "onnxscript's rewrite rules": onnxscript,
    "ONNX Runtime's transformers": onnxruntime,
    "tf2onnx's optimisers": tf2onnx,
    "coremltools' passes": coremltools,
}
