"""A precision in which cells run. Each module of `oracle/core/precisions` defines one."""

import functools
import importlib
import pkgutil
from dataclasses import dataclass

DEFAULT = "float32"


@dataclass(frozen=True)
class Precision:
    # The cell's `dtype`.
    name: str
    # The range of magnitudes in the `tiny` and `large` styles of values, as powers of ten.
    tiny: tuple[float, float]
    large: tuple[float, float]
    # Whether a correct kernel may flush subnormal numbers to zero.
    flushes_subnormals: bool
    # Whether a quantiser makes it from a float32 model. Only some specs and routes have it.
    quantised: bool = False
    # Whether a case's graph takes and gives float32, and casts to this and back around its op.
    cast: bool = False

    @property
    def dtype(self) -> str:
        """The NumPy dtype of a spec's "float" inputs."""
        return DEFAULT if self.quantised or self.cast else self.name

    @property
    def computed_in(self) -> str:
        """The dtype whose roundings the source's op has."""
        return DEFAULT if self.quantised else self.name


@functools.cache
def precisions() -> dict[str, Precision]:
    """By name, the default first."""
    package = importlib.import_module("oracle.core.precisions")
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    found = [importlib.import_module(module.name).PRECISION for module in modules]
    return {each.name: each for each in sorted(found, key=lambda each: each.name != DEFAULT)}


def precision_of(dtype: str) -> Precision:
    """A float dtype that no cell runs in, such as float64, is treated as the default is."""
    return precisions().get(dtype, precisions()[DEFAULT])
