from oracle.core.precision import Precision

# Only weights are quantised, in blocks that each have a scale, or to the entries of a palette.
PRECISION = Precision("int4", tiny=(-6, -2), large=(1, 3), flushes_subnormals=True, quantised=True)
