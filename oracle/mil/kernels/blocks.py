"""Ops that move blocks of pixels between the batch, channel and spatial axes."""

import numpy as np

from oracle.mil.kernels.slicing import crop
from oracle.mil.problems import require
from oracle.mil.registry import Array, Ints, kernel


@kernel()
def depth_to_space(x: Array, block_size: int) -> Array:
    n, c, h, w = x.shape
    depth = _divided(c, block_size**2)
    blocks = x.reshape(n, block_size, block_size, depth, h, w).transpose(0, 3, 4, 1, 5, 2)
    return blocks.reshape(n, depth, h * block_size, w * block_size)


@kernel()
def pixel_shuffle(x: Array, upscale_factor: int) -> Array:
    n, c, h, w = x.shape
    depth = _divided(c, upscale_factor**2)
    blocks = x.reshape(n, depth, upscale_factor, upscale_factor, h, w).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(n, depth, h * upscale_factor, w * upscale_factor)


@kernel()
def space_to_depth(x: Array, block_size: int) -> Array:
    blocks = _blocks(x, block_size, block_size)
    n, c, h, _, w, _ = blocks.shape
    return blocks.transpose(0, 3, 5, 1, 2, 4).reshape(n, c * block_size**2, h, w)


@kernel()
def pixel_unshuffle(x: Array, downscale_factor: int) -> Array:
    blocks = _blocks(x, downscale_factor, downscale_factor)
    n, c, h, _, w, _ = blocks.shape
    return blocks.transpose(0, 1, 3, 5, 2, 4).reshape(n, c * downscale_factor**2, h, w)


@kernel()
def space_to_batch(x: Array, block_shape: Ints, paddings: Array) -> Array:
    blocks = _blocks(np.pad(x, [(0, 0), (0, 0), *paddings]), *block_shape)
    n, c, h, rows, w, columns = blocks.shape
    return blocks.transpose(3, 5, 0, 1, 2, 4).reshape(rows * columns * n, c, h, w)


@kernel()
def batch_to_space(x: Array, block_shape: Ints, crops: Ints) -> Array:
    (n, c, h, w), (rows, columns) = x.shape, block_shape
    batch = _divided(n, rows * columns)
    blocks = x.reshape(rows, columns, batch, c, h, w).transpose(2, 3, 4, 0, 5, 1)
    return crop(blocks.reshape(batch, c, h * rows, w * columns), crops[:2], crops[2:])


def _blocks(x: Array, rows: int, columns: int) -> Array:
    n, c, h, w = x.shape
    return x.reshape(n, c, _divided(h, rows), rows, _divided(w, columns), columns)


def _divided(size: int, block: int) -> int:
    require(size % block == 0, f"size {size} is not a multiple of {block}")
    return size // block
