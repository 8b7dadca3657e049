"""The built-in kernels, one module per family of MIL ops.

Parameter names are MIL's. A default is given only where MIL itself fills in none.
"""

from oracle.mil.kernels import (  # noqa: F401
    activation,
    blocks,
    compression,
    convolution,
    creation,
    elementwise,
    indexing,
    linear,
    lists,
    normalization,
    pooling,
    recurrent,
    reduction,
    resample,
    resize,
    shapes,
    slicing,
)
