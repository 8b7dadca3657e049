"""The dynamic sizes of a job, for a backend that writes limits on them into its file."""

from oracle.route import Job


def sizes_run(job: Job, place: int, axis: int) -> list[int]:
    """The size of one axis of one feed, in each run."""
    case, name = [(case, name) for case in job.cases for name in case.runs[0]][place]
    return [run[name].shape[axis] for run in case.runs]


def how_to_choose(name: str, axis: int) -> str:
    """The end of a sentence about a limit that the user did not choose."""
    return f"for another limit, convert with --dynamic {name}:{axis}=LEAST..MOST"
