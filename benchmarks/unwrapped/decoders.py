"""Model types of transformers' `AutoModelForCausalLM`, drawn by a seed, at a small size."""

import functools

from . import auto_models

drawn = functools.partial(auto_models.drawn, auto="AutoModelForCausalLM")
