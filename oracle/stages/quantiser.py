"""What a job in int8 asks of a quantiser. The cases of a pack all ask the same."""

from oracle.core.quantisation import PER_CHANNEL, SCHEME
from oracle.route import Job


def scheme(job: Job) -> str:
    return job.cases[0].params[SCHEME]


def per_channel(job: Job) -> bool:
    return job.cases[0].params[PER_CHANNEL]


def is_static(job: Job) -> bool:
    """Whether the ranges of activations are calibrated beforehand."""
    return scheme(job).startswith("static")
