"""The trivial op that a route must pass before any failure on it counts."""

from oracle.spec import Spec, Tensor

canary = Spec(
    "canary",
    inputs=lambda p: {"x": Tensor((p.batch, 3))},
    torch=lambda torch, p, x: x + x,
    tf=lambda tf, p, x: x + x,
    error="exact",
)
