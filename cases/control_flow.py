"""Branches and loops that depend on the data.

`torch.cond` and `torch.while_loop` compile their arguments, and what they keep of one case can fix
a size of the next. So the calls use the ops that those two record, except under a trace, which
refuses the functions and would take the ops for plain Python.
"""

from typing import Any

from oracle import Call, Params, Spec, Tensor

from .strategies import indices


def cond_torch(torch: Any, p: Params, x: Any, other: Any, count: Any) -> Any:
    def then(x: Any, other: Any) -> Any:
        return (x + other, -x)[: p.outputs]

    def otherwise(x: Any, other: Any) -> Any:
        return (x * other, x.abs())[: p.outputs]

    cond = torch.cond if torch.jit.is_tracing() else torch.ops.higher_order.cond
    return cond(count[0] > 1, then, otherwise, (x, other))


def cond_tf(tf: Any, p: Params, x: Any, other: Any, count: Any) -> Any:
    return tf.cond(
        count[0] > 1,
        lambda: (x + other, -x) if p.outputs == 2 else x + other,
        lambda: (x * other, tf.abs(x)) if p.outputs == 2 else x * other,
    )


def while_torch(torch: Any, p: Params, x: Any, other: Any, count: Any) -> Any:
    def goes_on(step: Any, y: Any, other: Any, count: Any) -> Any:
        return step < count[0]

    def body(step: Any, y: Any, other: Any, count: Any) -> Any:
        return step + 1, y + other

    state = (count[0] * 0, x)
    if torch.jit.is_tracing():
        step, y = torch.while_loop(
            lambda i, y: goes_on(i, y, other, count), lambda i, y: body(i, y, other, count), state
        )
    else:
        step, y = torch.ops.higher_order.while_loop(goes_on, body, state, (other, count))
    return (y, step)[: p.outputs]


def while_tf(tf: Any, p: Params, x: Any, other: Any, count: Any) -> Any:
    step, y = tf.while_loop(
        lambda step, y: step < count[0], lambda step, y: (step + 1, y + other), (tf.constant(0), x)
    )
    return (y, step)[: p.outputs]


FIELDS: dict[str, Any] = {
    "params": {"batch": (1, 2, 3), "outputs": (1, 2), "width": range(2, 5)},
    "inputs": lambda p: {
        "x": Tensor((p.batch, p.width)),
        "other": Tensor((p.width,), weight=True),
        "count": Tensor((1,), "int32", fill=indices(0, 4)),
    },
    "error": "formula",
}
LABEL = "the op that torch's function records"

cond = Spec("cond", **FIELDS, torch=Call(cond_torch, label=LABEL), tf=cond_tf)
while_loop = Spec("while_loop", **FIELDS, torch=Call(while_torch, label=LABEL), tf=while_tf)
