from oracle.core.precision import Precision

# The source model is in float32, and each backend's own quantiser lowers it.
PRECISION = Precision("int8", tiny=(-6, -2), large=(1, 3), flushes_subnormals=True, quantised=True)
