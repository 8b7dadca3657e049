"""A depthwise separable block, with a TVM pass that must fuse it at any channel count."""

from typing import Any

from oracle import Params, Spec, Tensor


def inputs(p: Params) -> dict[str, Tensor]:
    return {
        "x": Tensor((p.batch, p.channels, p.height, p.width)),
        "depthwise": Tensor((p.channels, p.channels // p.groups, 3, 3), weight=True),
        "depthwise_bias": Tensor((p.channels,), weight=True),
        "pointwise": Tensor((p.filters, p.channels, 1, 1), weight=True),
        "pointwise_bias": Tensor((p.filters,), weight=True),
    }


def block(
    torch: Any,
    p: Params,
    x: Any,
    depthwise: Any,
    depthwise_bias: Any,
    pointwise: Any,
    pointwise_bias: Any,
) -> Any:
    x = torch.nn.functional.conv2d(x, depthwise, depthwise_bias, padding=1, groups=p.groups).relu()
    return torch.nn.functional.conv2d(x, pointwise, pointwise_bias).relu()


def is_separable(match: Any) -> bool:
    first, second = match.annotated_expr["first"], match.annotated_expr["second"]
    channels = first.args[0].ty.shape[1]
    kernel = [int(size) for size in second.args[1].ty.shape][2:]
    return first.attrs.groups == int(channels) and second.attrs.groups == 1 and kernel == [1, 1]


def fuse(module: Any, check: Any = is_separable) -> Any:
    from tvm.relax.dpl import is_op, wildcard
    from tvm.relax.transform import FuseOpsByPattern, FusionPattern

    def bias_and_relu(conv: Any) -> Any:
        # An exporter may drop a bias of zeros.
        return is_op("relax.nn.relu")(is_op("relax.add")(conv, wildcard()) | conv)

    first = is_op("relax.nn.conv2d")(wildcard(), wildcard())
    second = is_op("relax.nn.conv2d")(bias_and_relu(first), wildcard())
    named = {"first": first, "second": second}
    pattern = FusionPattern("separable", bias_and_relu(second), named, check)
    return FuseOpsByPattern([pattern], bind_constants=False)(module)


def fused_if_depthwise(module: Any, p: Params) -> bool:
    names = [function.attrs.get("Composite") for function in module.functions.values()]
    return names.count("separable") == (1 if p.groups == p.channels else 0)


DECODER = {"channels": 304, "groups": 304, "filters": 256, "height": 128, "width": 128}

depthwise_pattern = Spec(
    "depthwise_pattern",
    params={
        "batch": (1, 2, 3),
        "channels": (1, 2, 3, 4, 6, 16),
        # Depthwise first; then dense and grouped, where the pattern must not fire.
        "groups": lambda p: [n for n in dict.fromkeys((p.channels, 1, 2)) if p.channels % n == 0],
        "filters": (1, 3),
        "height": range(1, 5),
        "width": range(1, 5),
    },
    inputs=inputs,
    traits={"depthwise": lambda p: p.groups == p.channels},
    examples=[DECODER | {"dynamic": "static", "values": "integers"}],
    torch=block,
    settings={"tvm": {"transform": fuse, "claim": fused_if_depthwise}},
    error="sum_of_products",
)
