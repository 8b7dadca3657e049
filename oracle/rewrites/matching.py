"""Match a rewrite that spans several nodes. `fix.py` holds this function too."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from oracle.core.rewrite import require

# Given a value: the name of the op that makes it, and that op's arguments. No op makes an input.
Producer = Callable[[Any], tuple[str, Sequence[Any]]]


def operands_of(reads: str, arguments: Sequence[Any], producer: Producer) -> list[Any]:
    """The value of each name in `reads`, in their order. With no pattern, the op's arguments."""
    named: dict[str, Any] = {}

    def match(owner: str, call: Any, values: Sequence[Any]) -> None:
        wanted = len(call.args)
        require(len(values) == wanted, f"{owner} has {len(values)} arguments, and not {wanted}")
        for place, (pattern, value) in enumerate(zip(call.args, values, strict=True)):
            if isinstance(pattern, ast.Name):
                first = named.setdefault(pattern.id, value)
                require(str(first) == str(value), f"the operands that it calls {pattern.id} differ")
                continue
            op, inner = producer(value)
            source = f"comes from {op}" if op else "is no op's result"
            why = f"argument {place} of {owner} {source}, where it needs {pattern.func.id}"
            require(op == pattern.func.id, why)
            match(op, pattern, inner)

    if not reads:
        return list(arguments)
    match("the op", ast.parse(f"op({reads})", mode="eval").body, arguments)
    return list(named.values())
