"""Four kinds of model of diffusers, at a small size and with random weights."""

from typing import Any

NAMES = ["unet", "conditioned_unet", "autoencoder", "transformer"]
BLOCKS = {"block_out_channels": (32, 64), "layers_per_block": 1}


def unet() -> tuple[Any, Any]:
    import torch
    from diffusers import UNet2DModel

    down, up = ("DownBlock2D", "AttnDownBlock2D"), ("AttnUpBlock2D", "UpBlock2D")
    model = UNet2DModel(down_block_types=down, up_block_types=up, **BLOCKS)
    return model.eval(), (torch.randn(2, 3, 16, 16), torch.tensor([10, 500]))


def conditioned_unet() -> tuple[Any, Any]:
    import torch
    from diffusers import UNet2DConditionModel

    down, up = ("CrossAttnDownBlock2D", "DownBlock2D"), ("UpBlock2D", "CrossAttnUpBlock2D")
    model = UNet2DConditionModel(
        down_block_types=down, up_block_types=up, cross_attention_dim=32, **BLOCKS
    )
    return model.eval(), (torch.randn(2, 4, 16, 16), torch.tensor([10, 500]), torch.randn(2, 7, 32))


def autoencoder() -> tuple[Any, Any]:
    import torch
    from diffusers import AutoencoderKL

    down, up = ("DownEncoderBlock2D",) * 2, ("UpDecoderBlock2D",) * 2
    model = AutoencoderKL(down_block_types=down, up_block_types=up, **BLOCKS)
    return model.eval(), torch.randn(1, 3, 32, 32)


def transformer() -> tuple[Any, Any]:
    import torch
    from diffusers import DiTTransformer2DModel

    model = DiTTransformer2DModel(2, 16, num_layers=2, sample_size=8)
    return model.eval(), (torch.randn(2, 4, 8, 8), torch.tensor([10, 500]), torch.tensor([1, 7]))
