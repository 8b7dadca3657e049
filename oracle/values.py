"""The public path of what a `Tensor.fill` function receives."""

from oracle.generate.values import Draw

__all__ = ["Draw"]
