from oracle.core.precision import Precision

PRECISION = Precision("float32", tiny=(-6, -2), large=(1, 3), flushes_subnormals=True)
