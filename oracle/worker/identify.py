"""What results depend on in this interpreter: versions, and a digest of all the code."""

import base64
import csv
import functools
import hashlib
import importlib.util
import inspect
import os
import shutil
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from oracle.backends import backends
from oracle.core.host import this_cpu
from oracle.worker import messages

# Environment variables with these prefixes choose kernels or settings.
VARIABLES = ("TF_", "ONEDNN_", "DNNL_", "ATEN_", "MKL_", "ORT_", "TVM_", "XLA_", "TORCH", "KERAS_")
# Read at the start, since importing a framework sets more of them.
SETTINGS = sorted(each for each in os.environ.items() if each[0].startswith(VARIABLES))
PACKAGE = Path(__file__).parents[1]


def identify(request: messages.Identify) -> messages.Identity:
    owners, names = _distributions(), {"numpy"}
    packages = {each.partition(".")[0] for each in request.modules}
    for module in packages - sys.stdlib_module_names - {"oracle"}:
        if found := importlib.util.find_spec(module):
            place = Path(found.origin or next(iter(found.submodule_search_locations or "")))
            installed = [metadata.distribution(name) for name in owners.get(module, ())]
            # An editable install, and a folder on PYTHONPATH, are outside their distribution.
            if not any(place.is_relative_to(str(each.locate_file(""))) for each in installed):
                return messages.Identity("", module)
            names.update(owners[module])
    for point in metadata.entry_points(group="oracle.backends"):
        if point.dist and point.dist.name != "pytest-op-oracle":
            names.update([point.dist.name] if point.load().name == request.backend else [])
    # A whole cell depends on the cases that Hypothesis draws.
    required = _with_requirements(names | ({"hypothesis"} if request.with_host else set()))
    if editable := next((name for name, each in required.items() if _is_editable(each)), ""):
        return messages.Identity("", editable)
    host = (str(this_cpu()), sys.version, shutil.which("cc")) if request.with_host else ()
    contents = [_contents(name) for name in required]
    parts = (contents, _code(request.backend), SETTINGS, sys.version_info[:2], host)
    return messages.Identity(_digest(parts), "")


def installed_versions(request: messages.Versions) -> messages.Ready:
    packages = {each.partition(".")[0] for each in request.modules}
    names = {name for each in packages for name in _distributions().get(each, ())}
    if request.with_requirements:
        names = {*_with_requirements(names)}
    return messages.Ready({name: metadata.version(name) for name in sorted(names)}, "", [])


_distributions = functools.cache(metadata.packages_distributions)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _is_editable(distribution: metadata.Distribution) -> bool:
    return '"editable": true' in (distribution.read_text("direct_url.json") or "")


@functools.cache
def _code(backend: str) -> str:
    """The oracle's own, and that of the backend's stages."""
    routes = backends()[backend].routes if backend else ()
    stages = [stage.run for route in routes for stage in route.stages]
    files = {Path(inspect.getfile(each)) for each in stages if inspect.isfunction(each)}
    files |= {path for path in PACKAGE.rglob("*.py") if path.parent.name != "cases"}
    return _digest(sorted(hashlib.sha256(path.read_bytes()).digest() for path in files))


def _with_requirements(names: set[str]) -> dict[str, metadata.Distribution]:
    """These distributions and all that they require, as far as they are installed."""
    found, seen = {}, set[str]()
    while left := {*map(canonicalize_name, names)} - seen:
        seen.add(name := left.pop())
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.distribution(name)
            names = names | _requirements(name)
    return dict(sorted(found.items()))


@functools.cache
def _requirements(name: str) -> set[str]:
    required = map(Requirement, metadata.requires(name) or ())
    return {
        each.name for each in required if not each.marker or each.marker.evaluate({"extra": ""})
    }


@functools.cache
def _contents(name: str) -> str:
    """Two builds may share a version, and an installed file may have been edited since."""
    distribution, hashes = metadata.distribution(name), []
    rows = [*filter(None, csv.reader((distribution.read_text("RECORD") or "").splitlines()))]
    root = str(distribution.locate_file(""))
    record = next((path for path, *_ in rows if path.endswith(".dist-info/RECORD")), "")
    installed = os.stat(os.path.join(root, record)).st_mtime
    for path, recorded, *_ in rows:
        # A script names the interpreter that it was installed for.
        if recorded and path.endswith((".py", ".so", ".dylib")) and not path.startswith(".."):
            file = os.path.join(root, path)
            with suppress(OSError):
                is_edited = os.stat(file).st_mtime > installed
                hashes.append(_as_recorded(file) if is_edited else recorded)
    return _digest((name, distribution.version, sorted(hashes)))


def _as_recorded(file: str) -> str:
    """In the form of a wheel's RECORD, so that a file that was only copied counts as the same."""
    with open(file, "rb") as opened:
        digest = hashlib.file_digest(opened, "sha256").digest()
    return f"sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"
