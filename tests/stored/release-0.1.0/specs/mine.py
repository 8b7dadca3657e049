from oracle import Spec, Tensor

mine = Spec(
    "mine",
    params={"divisor": (None, 3), "size": (2, (2, 1))},
    inputs=lambda p: {"x": Tensor((p.batch, 1, 2, 2))},
    torch=lambda torch, p, x: torch.nn.functional.avg_pool2d(x, p.size, divisor_override=p.divisor),
    error="average",
)
