"""A model with an op of its own, and a converter for that op."""

import torch


@torch.library.custom_op("oracle_tests::squash", mutates_args=())
def squash(x: torch.Tensor) -> torch.Tensor:
    return x / (1 + x.abs())


squash.register_fake(torch.empty_like)


class Squashed(torch.nn.Module):
    def forward(self, x):
        return squash(x * 2) + 1


def make():
    return Squashed(), torch.randn(2, 3)


def right_converter():
    from onnxscript import opset18

    return {torch.ops.oracle_tests.squash.default: lambda x: opset18.Softsign(x)}


def wrong_converter():
    from onnxscript import opset18

    return {torch.ops.oracle_tests.squash.default: lambda x: opset18.Tanh(x)}
