"""What a route's results depend on in this interpreter: its versions, and a digest of all of it."""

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

from oracle.backends import backends
from oracle.core.host import this_cpu
from oracle.worker import messages

# Environment variables with these prefixes choose kernels or settings.
VARIABLES = ("TF_", "ONEDNN_", "DNNL_", "ATEN_", "MKL_", "ORT_", "TVM_", "XLA_", "TORCH", "KERAS_")
# Read at the start, since importing a framework sets more of them.
SETTINGS = sorted(each for each in os.environ.items() if each[0].startswith(VARIABLES))
PACKAGE = Path(__file__).parents[1]


def identify(request: messages.Identify) -> messages.Identity:
    owners = _distributions()
    names = {"pytest-op-oracle"}
    for module in {each.partition(".")[0] for each in request.modules} - sys.stdlib_module_names:
        if module != "oracle" and (found := importlib.util.find_spec(module)):
            place = Path(found.origin or next(iter(found.submodule_search_locations or "")))
            installed = [metadata.distribution(name) for name in owners.get(module, ())]
            # An editable install, and a folder on PYTHONPATH, are outside their distribution.
            if not any(
                place.is_relative_to(str(each.locate_file(""))) and not _is_editable(each)
                for each in installed
            ):
                return messages.Identity("", module)
            names.update(owners[module])
    plugins = {
        p.dist
        for p in metadata.entry_points(group="oracle.backends")
        if p.dist and p.load().name == request.backend
    }
    for plugin in plugins:
        if plugin.name != "pytest-op-oracle" and _is_editable(plugin):
            return messages.Identity("", plugin.name)
        names.add(plugin.name)
    stages = [stage.run for route in backends()[request.backend].routes for stage in route.stages]
    files = {
        *PACKAGE.rglob("*.py"),
        *(Path(inspect.getfile(f)) for f in stages if inspect.isfunction(f)),
    }
    code = [path.read_bytes() for path in sorted(files) if path.parent.name != "cases"]
    parts = (_versions(names), code, SETTINGS, str(this_cpu()), sys.version, shutil.which("cc"))
    return messages.Identity(hashlib.sha256(repr(parts).encode()).hexdigest(), "")


def installed_versions(request: messages.Versions) -> messages.Ready:
    packages = {each.partition(".")[0] for each in request.modules}
    names = {name for each in packages for name in _distributions().get(each, ())}
    return messages.Ready({name: metadata.version(name) for name in sorted(names)}, "", [])


_distributions = functools.cache(metadata.packages_distributions)


def _is_editable(distribution: metadata.Distribution) -> bool:
    return '"editable": true' in (distribution.read_text("direct_url.json") or "")


def _versions(names: set[str]) -> list[tuple[str, str]]:
    """The versions of these distributions, and of all that they require."""
    found: dict[str, str] = {}
    while left := names - found.keys():
        name = left.pop()
        found[name] = ""
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
            required = map(Requirement, metadata.requires(name) or ())
            names |= {r.name for r in required if not r.marker or r.marker.evaluate({"extra": ""})}
    return sorted(found.items())
