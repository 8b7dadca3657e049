"""Fourier transforms. A complex result is returned as its real and imaginary parts."""

from typing import Any

from oracle import Call, Params, Spec, Tensor, given


def signal(p: Params) -> dict[str, Tensor | None]:
    x = Tensor((p.batch, 4, p.width))
    return {"x": x, "imaginary": x if p.function in ("irfft", "fft", "ifft") else None}


def fft_torch(torch: Any, p: Params, x: Any, imaginary: Any = None) -> Any:
    if imaginary is not None:
        x = torch.complex(x, imaginary)
    if p.function == "rfft, irfft":
        x = torch.fft.rfft(x, dim=p.dim)
    y = getattr(torch.fft, p.function.split()[-1])(x, dim=p.dim, **given(n=p.n, norm=p.norm))
    return y if p.function.endswith("irfft") else torch.stack([y.real, y.imag], -1)


def fft_tf(tf: Any, p: Params, x: Any) -> Any:
    y = tf.signal.rfft(x, [p.n] if p.n else None)
    return tf.stack([tf.math.real(y), tf.math.imag(y)], -1)


def fft_tf_can(p: Params) -> bool:
    return (p.function, p.dim, p.norm, p.precision) == ("rfft", -1, None, "float32")


def frames(p: Params) -> dict[str, Tensor | None]:
    window = Tensor((p.win_length or p.n_fft,), weight=True)
    return {"x": Tensor((p.batch, p.length)), "window": window if p.window else None}


def stft_torch(torch: Any, p: Params, x: Any, window: Any = None) -> Any:
    y = torch.stft(
        x,
        p.n_fft,
        window=window,
        return_complex=True,
        **given(hop_length=p.hop_length, win_length=p.win_length, center=p.center),
        **given(pad_mode=p.pad_mode, normalized=p.normalized, onesided=p.onesided),
    )
    return torch.stack([y.real, y.imag], -1)


fft = Spec(
    "fft",
    params={
        # torch has no transform of an empty batch.
        "batch": (1, 2, 3),
        "function": ("rfft", "irfft", "rfft, irfft", "fft", "ifft"),
        "n": (None, 4, 3, 6, 16),
        "norm": (None, "ortho", "forward"),
        "dim": (-1, 1),
        "width": range(2, 10),
    },
    inputs=signal,
    torch=fft_torch,
    tf=Call(fft_tf, only=fft_tf_can),
    error="stable",
)

stft = Spec(
    "stft",
    params={
        "batch": (1, 2, 3),
        "n_fft": (8, 6),
        "hop_length": (None, 3),
        "win_length": (None, 4),
        "window": (True, False),
        "center": (None, False),
        # Also with `center=False`, which makes it idle.
        "pad_mode": (None, "constant"),
        "normalized": (None, True),
        "onesided": (None, False),
        "length": range(12, 20),
    },
    inputs=frames,
    torch=stft_torch,
    error="stable",
)
