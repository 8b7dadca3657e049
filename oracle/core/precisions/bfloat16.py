from oracle.core.precision import Precision

# It has the range of float32, and 8 binary digits.
PRECISION = Precision("bfloat16", tiny=(-6, -2), large=(1, 3), flushes_subnormals=True, cast=True)
