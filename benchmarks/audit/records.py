"""What is to be audited, and what came of it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

# What the auditor says of a file. The last is for a fault of its own, or a runtime that it lacks.
RIGHT, WRONG, NOT_AUDITED = "right", "WRONG", "NOT AUDITED"


@dataclass(frozen=True)
class Axis:
    """An axis whose size varies, and is the same in every input."""

    index: int
    # Its least and its greatest size, if `oracle fix` is given a range.
    limits: tuple[int, int] | None = None

    @property
    def option(self) -> str:
        """As `--dynamic` takes it."""
        if self.limits is None:
            return str(self.index)
        return f"{self.index}={self.limits[0]}..{self.limits[1]}"

    def allows(self, size: int) -> bool:
        least, greatest = self.limits or (1, size)
        return least <= size <= greatest


@dataclass(frozen=True)
class Pair:
    """One model on one route."""

    # The file, and its function that returns the model and an example of its inputs.
    file: str
    name: str
    route: str
    dynamic: tuple[Axis, ...] = ()

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Pair":
        fields = json.loads(text)
        axes = [Axis(x["index"], x["limits"] and tuple(x["limits"])) for x in fields.pop("dynamic")]
        return cls(**fields, dynamic=tuple(axes))


@dataclass
class Audit:
    verdict: str
    # One line for each input on which the file is wrong, or why there was no audit.
    problems: list[str] = field(default_factory=list)
    # How many inputs the file ran on, and how many more the source rejected.
    tried: int = 0
    skipped: int = 0
    # The largest error, as a share of the tolerance.
    worst: float = 0.0
    # For a file that is wrong on OpenVINO: the same audit with the hint to compute in float32.
    hinted_verdict: str = ""
    hinted_problems: list[str] = field(default_factory=list)


@dataclass
class Result:
    name: str
    route: str
    # How the original fails, and how the mended model does. Each is empty if it does not.
    before: str = ""
    problem: str = ""
    changes: list[str] = field(default_factory=list)
    # None unless `oracle fix` verified a file.
    audit: Audit | None = None
    fix_seconds: float = 0.0
    audit_seconds: float = 0.0
    # Where no file was verified with all the axes: how the pair did with only the batch dynamic.
    batch_only: "Result | None" = None

    @property
    def audited(self) -> Audit | None:
        return self.audit or (self.batch_only.audit if self.batch_only else None)


def append(file: Path, result: Result) -> None:
    """One write for each result, so that several processes can share the file."""
    with file.open("ab", buffering=0) as results:
        results.write(f"{json.dumps(asdict(result))}\n".encode())


def read(file: Path) -> dict[tuple[str, str], Result]:
    """The latest result of each model and route."""
    lines = file.read_text().splitlines() if file.exists() else []
    return {(each.name, each.route): each for each in (_result(json.loads(x)) for x in lines)}


def _result(fields: dict[str, Any]) -> Result:
    audit, again = fields.pop("audit"), fields.pop("batch_only", None)
    return Result(**fields, audit=audit and Audit(**audit), batch_only=again and _result(again))
