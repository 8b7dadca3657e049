"""Fourier transforms as matrix products, together with the ops that hide their complex numbers."""

from typing import Any

import numpy as np
import torch

from oracle.core.rewrite import require, rewrite
from oracle.rewrites.aten.common import is_static

# The most samples of a signal whose transform becomes a matrix.
LONGEST = 4096
RFFT = "fft_rfft(x, length, axis, norm)"
STFT = "stft(x, length, hop, kept, window, normalized, onesided, is_complex, aligned)"
FRAMES_COST = "a copy of every frame, and a matrix of its length squared"


def identity_for(size: Any) -> Any:
    """The transform of its rows is the transform's matrix."""
    require(is_static(size), "the length of its signal is dynamic")
    require(size <= LONGEST, f"its signal has more than {LONGEST} samples")
    return np.eye(size)


def as_pairs(rows: Any, matrix: Any) -> Any:
    """The product of real rows and a complex matrix, with the two parts on a last axis."""
    pairs = np.stack([matrix.real, matrix.imag], -1).reshape(len(matrix), -1)
    return (rows @ torch.tensor(pairs, dtype=rows.dtype)).unflatten(-1, (matrix.shape[1], 2))


def rfft_pairs(x: Any, length: Any, axis: int, norm: Any) -> Any:
    matrix = np.fft.rfft(identity_for(x.shape[axis]), length, norm=norm)
    return as_pairs(x.movedim(axis, -1), matrix).movedim(-2, axis % x.ndim)


@rewrite("aten.view_as_real", reads=RFFT, cost="a matrix of the length squared", specs="fft")
def rfft_by_matmul(op: Any, x: Any, length: Any, axis: int, norm: Any) -> Any:
    """A product with cosines and sines, for the two parts of the transform of a real signal."""
    return rfft_pairs(x, length, axis, norm)


@rewrite("aten.abs", reads=RFFT, cost="a matrix of the length squared", specs="fft")
def spectrum_by_matmul(op: Any, *arguments: Any) -> Any:
    """A product with cosines and sines, for the magnitudes of the transform of a real signal."""
    return rfft_pairs(*arguments).square().sum(-1).sqrt()


@rewrite(
    "aten.fft_irfft",
    reads="fft_rfft(x, length, axis, norm), new_length, axis, new_norm",
    cost="a matrix of the length squared",
    specs="fft",
)
def round_trip_by_matmul(op: Any, x: Any, length: Any, axis: int, norm: Any, *inverse: Any) -> Any:
    """One matrix product, for a transform and its inverse."""
    there = np.fft.rfft(identity_for(x.shape[axis]), length, norm=norm)
    matrix = torch.tensor(np.fft.irfft(there, inverse[0], norm=inverse[1]), dtype=x.dtype)
    return (x.movedim(axis, -1) @ matrix).movedim(-1, axis)


@rewrite("aten.view_as_real", reads=STFT, cost=FRAMES_COST, specs="stft")
def stft_by_matmul(op: Any, *arguments: Any) -> Any:
    """A gather of the frames, and a product with cosines and sines."""
    return stft_pairs(*arguments)


@rewrite("aten.abs", reads=STFT, cost=FRAMES_COST, specs="stft")
def spectrogram_by_matmul(op: Any, *arguments: Any) -> Any:
    """A gather of the frames, a product with cosines and sines, and the magnitudes of that."""
    return stft_pairs(*arguments).square().sum(-1).sqrt()


def stft_pairs(x: Any, length: int, hop: Any, kept: Any, window: Any, *flags: Any) -> Any:
    normalized, onesided, _, aligned = flags
    require(x.is_floating_point() and not aligned, "it is complex, or aligned to its window")
    require(is_static(x.shape[-1]), "the length of its signal is dynamic")
    transform = np.fft.fft if onesided is False else np.fft.rfft
    matrix = transform(identity_for(length), norm="ortho" if normalized else None)
    # A window that is shorter than a frame is in its middle.
    kept = kept or length
    first, starts = (length - kept) // 2, range(0, x.shape[-1] - length + 1, hop or length // 4)
    places = [start + first + n for start in starts for n in range(kept)]
    frames = x.index_select(-1, torch.tensor(places)).unflatten(-1, (len(starts), kept))
    frames = frames if window is None else frames * window
    return as_pairs(frames, matrix[first : first + kept]).transpose(-2, -3)
