# cases/my_ops.py
from oracle import Spec, Tensor, given

leaky = Spec(
    "leaky",
    params={"negative_slope": (None, 0.5, -2.0), "width": range(1, 9)},
    inputs=lambda p: {"x": Tensor((p.batch, p.width))},
    torch=lambda torch, p, x: torch.nn.functional.leaky_relu(
        x, **given(negative_slope=p.negative_slope)
    ),
    error="arithmetic",
)
