"""What a module can tell of its arguments, and a converted file cannot."""

from collections.abc import Callable
from typing import Any

from oracle.errors import UsageError
from oracle.frameworks.signature import Signature
from oracle.frameworks.torch_state import outputs_of
from oracle.judge.compare import compare
from oracle.judge.model_bound import expect_roughly


def require_no_identity(module: Any, signature: Signature) -> None:
    """Raise a usage error if it matters that the example passes one tensor twice."""
    firsts, names = signature.first_of_its_kind, [*signature.inputs]
    repeated = [name for name in names if firsts[name] != name]

    def bind(tensors: Any) -> Any:
        return signature.bind([tensors[names.index(firsts[name])] for name in names])

    if repeated and _changes_the_result(module, signature, bind):
        raise UsageError(
            f"the model gives another result where {firsts[repeated[0]]} and {repeated[0]} are one "
            "tensor than where they are equal, and a file cannot tell those apart: pass a copy, "
            "and say with an argument of its own what is meant"
        )


def note_key_orders(module: Any, signature: Signature) -> None:
    """If the order of a dict's keys matters, `run.py` must take no other."""

    def backwards(tree: Any) -> Any:
        if type(tree) is dict:
            return {key: backwards(tree[key]) for key in reversed(tree)}
        return type(tree)(map(backwards, tree)) if type(tree) in (list, tuple) else tree

    def bind(tensors: Any) -> Any:
        args, keywords = signature.bind(tensors)
        return backwards(args), {name: backwards(each) for name, each in keywords.items()}

    if signature.key_orders and _changes_the_result(module, signature, bind):
        signature.calling.key_orders = signature.key_orders


def _changes_the_result(module: Any, signature: Signature, bind: Callable[[Any], Any]) -> bool:
    """Beyond half of its digits."""

    def result(bind: Callable[[Any], Any]) -> Any:
        def call(*tensors: Any) -> Any:
            args, keywords = bind(tensors)
            return module(*args, **keywords)

        return outputs_of(module, call, signature.inputs)

    def differs(other: Any) -> bool:
        expected = [expect_roughly(*each) for each in usual.items()]
        return compare(expected, [other.get(path) for path in usual], {}).failed

    try:
        usual = result(signature.bind)
        # A random model is told apart later.
        return not differs(result(signature.bind)) and differs(result(bind))
    except Exception:
        # It refuses such a call, so no result of it is in question.
        return False
