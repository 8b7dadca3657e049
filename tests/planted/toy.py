from oracle import Spec, Tensor

toy = Spec(
    "toy",
    params={
        "mode": ("mul", "add"),
        "gain": (1, 2, 3, 4),
        "width": range(1, 7),
        "values": ("ramp", "normal"),
        "batch": (1, 2, 3),
    },
    inputs=lambda p: {"x": Tensor((p.batch, p.width))},
    torch=lambda torch, p, x: x * p.gain if p.mode == "mul" else x + p.gain,
    error="arithmetic",
)
