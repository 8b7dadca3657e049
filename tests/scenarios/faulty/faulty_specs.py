"""The catalogue's specs, with a user's rewrites, converters and passes. Most have a fault."""

from dataclasses import replace
from typing import ClassVar

from oracle import Params
from oracle.cases import depthwise_pattern as depthwise
from oracle.cases import grid_sample_ios14 as ios14
from oracle.cases.depthwise_pattern import fuse, fused_if_depthwise
from oracle.cases.grid_sample import grid_sample_numpy

OPTIONS = ("mode", "padding_mode", "align_corners")


def transposed(torch, p, x, grid):
    """Takes the grid as (y, x), where torch has (x, y)."""
    return ios14.warp(torch, p, x, grid.flip(-1))


def register_warp(keeps_options):
    import numpy as np
    from coremltools.converters.mil import Builder, register_torch_op
    from coremltools.converters.mil.mil import Operation, types
    from coremltools.converters.mil.mil.input_type import InputSpec, TensorInputType
    from coremltools.converters.mil.mil.ops.defs._op_reqs import register_op

    from oracle.mil import register_kernel

    @register_op(is_custom_op=True, allow_override=True)
    class warp(Operation):
        input_spec = InputSpec(
            x=TensorInputType(type_domain=types.fp32),
            grid=TensorInputType(type_domain=types.fp32),
            mode=TensorInputType(const=True, type_domain=types.int32),
            padding_mode=TensorInputType(const=True, type_domain=types.int32),
            align_corners=TensorInputType(const=True, type_domain=types.bool),
        )
        bindings: ClassVar = {
            "class_name": "Warp",
            "input_order": ["x", "grid"],
            "parameters": list(OPTIONS),
        }

        def type_inference(self):
            return types.tensor(self.x.dtype, (*self.x.shape[:2], *self.grid.shape[1:3]))

    @register_torch_op(override=True)
    def grid_sampler(context, node):
        x, grid, *given = (context[name] for name in node.inputs)
        options = dict(zip(OPTIONS, given if keeps_options else (0, 0, False), strict=True))
        context.add(Builder.warp(x=x, grid=grid, **options, name=node.name))

    def kernel(x, grid, mode, padding_mode, align_corners):
        p = Params(
            mode=("bilinear", "nearest")[mode],
            padding_mode=("zeros", "border")[padding_mode],
            align_corners=align_corners,
            jitter=(0, 0),
        )
        return grid_sample_numpy(np, p, x, grid)

    register_kernel("warp", kernel)


def fuse_304(module):
    return fuse(module, lambda match: match.annotated_expr["first"].attrs.groups == 304)


def fuse_any(module):
    return fuse(module, lambda match: True)


def with_converter(name, target, setup):
    settings = {"coreml": {"target": target, "setup": setup}}
    return replace(ios14.grid_sample_ios14, name=name, settings=settings, rewrites={})


def with_pass(name, **settings):
    return replace(depthwise.depthwise_pattern, name=name, settings={"tvm": settings})


SPECS = [
    replace(
        ios14.grid_sample_ios14,
        name="wrong_rewrite",
        rewrites={"transposed": {"torch": transposed}},
    ),
    replace(
        ios14.grid_sample_ios14,
        name="own_rewrite",
        params=ios14.grid_sample_ios14.params
        | {"mode": ("nearest",), "height": (1,), "width": (1,), "padding_mode": ("border",)},
        examples=[],
        rewrites={
            "one_pixel": {
                "torch": lambda torch, p, x, grid: x * torch.ones(p.grid_height, p.grid_width)
            }
        },
    ),
    with_converter("custom_op_keeps", "iOS17", lambda: register_warp(True)),
    with_converter("custom_op_drops", "iOS14", lambda: register_warp(False)),
    with_pass("tied_to_304", transform=fuse_304, claim=fused_if_depthwise),
    with_pass("too_eager", transform=fuse_any, claim=fused_if_depthwise),
    with_pass("no_claim", transform=fuse_304),
    with_pass("vague_claim", transform=fuse, claim=lambda module, p: None),
]
