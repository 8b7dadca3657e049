"""What a job in a lossy precision asks of a converter. The cases of a pack all ask the same."""

from oracle.core.quantisation import FLOAT32, PER_CHANNEL, SCHEME
from oracle.route import Job

# Weights in one block, with one scale.
BLOCK = 32


def scheme(job: Job) -> str:
    """Empty in a float precision."""
    return job.cases[0].params.get(SCHEME.format(job.precision), "")


def per_channel(job: Job) -> bool:
    return job.cases[0].params.get(PER_CHANNEL.format(job.precision), True)


def is_static(job: Job) -> bool:
    """Whether the ranges of activations are calibrated beforehand."""
    return scheme(job).startswith("static")


def in_blocks(job: Job) -> bool:
    """Whether only weights are quantised, each block with a scale or a palette of its own."""
    return scheme(job).startswith(("blocks", "palette"))


def kept_in_float32(job: Job) -> list[str]:
    """The names of the nodes that are not to be lowered."""
    return job.settings.get(FLOAT32, "").replace(",", " ").split()
