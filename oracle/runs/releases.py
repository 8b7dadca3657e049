"""Releases of one package, each installed by pip apart from the user's environment."""

import os
import re
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from oracle.errors import UsageError

SECONDS = 1800


class Unusable(Exception):
    """A release cannot be installed, or does not run."""


def releases(package: str, first: str, last: str | None) -> list[str]:
    """The oldest first, from `first` to `last` or to the newest. Both ends are among them."""
    try:
        canonicalize_name(package, validate=True)
        ends = [*map(Version, filter(None, [first, last]))]
    except (InvalidName, InvalidVersion) as error:
        raise UsageError(f"{error}. For example: --package onnxruntime --from 1.20.1") from None
    try:
        listed = re.search(r"Available versions: (.*)", _pip("index", "versions", package))
    except Unusable as error:
        raise UsageError(f"pip cannot list the releases of {package}: {error}") from None
    found = sorted({*ends, *map(Version, listed[1].split(", ") if listed else ())})
    if ends[0] >= (newest := ends[1] if last else found[-1]):
        raise UsageError(f"--from {first} must be older than {newest}")
    return [str(each) for each in found if ends[0] <= each <= newest]


def install(package: str, release: str, folder: Path) -> list[str]:
    """The command of a Python with that release, and with all else that this one has.

    So pip adds or replaces only what that release cannot do without.
    """
    venv.create(folder, symlinks=True)
    own = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    inherited = [
        *site.getsitepackages(),
        *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE),
    ]
    lines = (f"import site; site.addsitedir({each!r})\n" for each in inherited)
    (own / "inherited.pth").write_text("".join(lines))
    python = str(folder / "bin" / "python")
    wanted = f"{package}=={release}"
    _pip("--python", python, "install", "--only-binary=:all:", "--no-compile", wanted)
    return [python]


def _pip(*arguments: str) -> str:
    # The user's constraints would pin the very package that is to change.
    variables = {name: value for name, value in os.environ.items() if name != "PIP_CONSTRAINT"}
    command = [sys.executable, "-P", "-m", "pip", "--disable-pip-version-check", *arguments]
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            env=variables,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unusable(f"pip did not end in {SECONDS} s") from None
    if done.returncode:
        raise Unusable(done.stderr.strip().rpartition("\n")[2][:300])
    return done.stdout
