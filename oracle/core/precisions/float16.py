from oracle.core.precision import Precision

PRECISION = Precision("float16", tiny=(-2.5, -1), large=(0.5, 1.5), flushes_subnormals=False)
