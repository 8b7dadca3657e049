"""What a generative model's source gave, for the files that ship to be compared with."""

import numpy as np
from msgspec import Struct

# The parts in which an encoder-decoder ships.
ENCODER, DECODER = "encoder", "decoder"
# How many tokens each side generates.
TOKENS = 32


class Generation(Struct):
    # The model's own arguments.
    prompt: dict[str, np.ndarray]
    # The tokens that end a text.
    ends: list[int]
    # The likeliest token of each step.
    tokens: list[int]
    # For each step and each token of the vocabulary: how far its logit is below the likeliest's.
    gaps: np.ndarray
    # What the model takes a padded row's positions to be, if it is given none: "all" counts the
    # padding too, and "unpadded" does not. Empty if it is neither.
    counts: str = "all"
    # The most tokens that any layer's cache holds, if each has a window.
    most_held: int | None = None
