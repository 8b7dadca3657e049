"""From what the user named to a source model's file, in a worker."""

import dataclasses
import importlib.util
import re
from collections.abc import Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from oracle.core.model import Captured, InputPlan, Piece
from oracle.core.precision import DEFAULT
from oracle.core.verdict import Reference
from oracle.errors import OracleError, UsageError
from oracle.execute.model_worker import ModelWorker
from oracle.execute.pool import Pool
from oracle.frameworks import live
from oracle.frameworks.formats import format_of, require_safe
from oracle.frameworks.observe import Observation
from oracle.frameworks.pretrained import HUB, is_pretrained
from oracle.progress import log
from oracle.runs import check_routes
from oracle.runs.check_routes import Target, Wanted
from oracle.runs.model_options import LiveModel, ModelOptions, file_of
from oracle.stages.torch_private import EXPORTER
from oracle.worker import messages

LIKELY_IMPORTS = {"torch": ("torch", EXPORTER), "tf": ("tensorflow", "keras"), "": ("numpy",)}


@dataclass(frozen=True)
class SourceFile:
    """The model that is the reference."""

    file: str
    worker: ModelWorker
    plan: InputPlan
    # The converted file that is held to it, if there is one.
    converted: str
    # If the file was made from a live model; and that model's runs, if it is in this process.
    captured: Captured | None = None
    observation: Observation | None = None

    @property
    def is_module(self) -> bool:
        return bool(self.captured) and format_of(self.file).framework == "torch"

    @property
    def description(self) -> str:
        return "a torch module" if self.is_module else format_of(self.file).description

    @property
    def targets(self) -> list[Target]:
        if self.is_module:
            return check_routes.for_module()
        return check_routes.for_file(format_of(self.file))

    def opening(self, extent: messages.Extent, diagnoses: bool = False) -> messages.Open:
        """The request for the model's inputs, and as many of its right outputs as `extent` says."""
        observed = self.observation.observed if self.observation else None
        if self.observation and extent == "all":
            observed = self.observation.with_probes()
        folder = self.worker.folder
        return messages.Open(
            self.file, folder, self.plan, observed, self.converted, extent, diagnoses
        )

    def unopened(self, targets: Sequence[Target]) -> Piece | None:
        """The model with no right outputs, if it has failed on every route before any is needed."""
        captured = self.captured
        if captured and not captured.files and self.converted:
            raise UsageError(
                "--against: the source can be neither exported nor traced, so its outputs have no "
                f"bounds: {captured.failures['.pt2'].message}"
            )
        if captured is None or self.converted or (captured.files and self.plan.ships):
            return None
        is_refused = all(x.suffix == ".pt2" and ".pt2" in captured.failures for x in targets)
        return (
            Piece(captured.example, Reference(), self.file)
            if is_refused or not captured.files
            else None
        )

    def for_route(self, piece: Piece, target: Target) -> Piece:
        """A module has become a file of each kind that its routes start from."""
        if self.captured and target.suffix:
            return self.captured.as_file(piece, target.suffix)
        return piece


def pool_for(options: ModelOptions, warm: Pool | None) -> AbstractContextManager[Pool]:
    """A `warm` pool saves starting the frameworks again, and stays open."""
    return nullcontext(warm) if warm else closing(Pool(options.commands))


@contextmanager
def source_of(
    options: ModelOptions, wanted: Wanted, folder: str, warm: Pool | None
) -> Iterator[SourceFile]:
    """`folder` is for temporary files."""
    model = options.model if options.against is None else options.against
    file, converted = file_of(model), options.converted
    plan = replace(options.input_plan, budget=options.budget)
    # Every command comes by here before a worker loads anything.
    for each in dict.fromkeys([options.file, file]):
        if each and not options.trust:
            require_safe(each)
    not_a_source = f"--against takes a source model, and {model} is a converted one"
    if file and not (format_of(file).open or format_of(file).open_for_quantised):
        raise UsageError(not_a_source)
    with ExitStack() as stack:
        pool = stack.enter_context(pool_for(options, warm))
        stack.callback(pool.release)
        pool.printed.clear()
        worker = ModelWorker(pool, folder, options.timeout)
        if converted:
            # The file says which sizes are dynamic, and which values it can be fed.
            signature = options.settings.get(format_of(converted).backend, {}).get("signature", "")
            reading = messages.ReadInterface(converted, signature, folder)
            read = _reading(worker, converted).request(reading)
            converted, found = read.file, read.interface
            if file and not (format_of(file).open or found.precision != DEFAULT):
                raise UsageError(f"{not_a_source}, which serves only its own lossy form")
            if found.precision != DEFAULT:
                # Every row of its tables has been rounded. They are judged as weights.
                found = found._replace(constants=replace(found.constants, tables=[]))
            plan = replace(plan, converted=found)
        # A module is also traced, for the routes that were named and need that.
        targets = [] if converted else check_routes.for_module()
        suffixes = [each.suffix for each in targets if check_routes.is_named(each, wanted.routes)]
        if not file:
            log.info("building the model, and running it")
        if isinstance(model, LiveModel):
            stack.enter_context(live.left_as_it_was(model.model))
            captured, runs = live.capture(*model, plan, suffixes, folder)
            worker = _reading(worker, captured.graph_file)
            yield SourceFile(captured.graph_file, worker, plan, converted, captured, runs)
        elif file:
            yield SourceFile(file, _reading(worker, file), plan, converted)
        else:
            setups = [each["setup"] for each in options.settings.values() if "setup" in each]
            # A worker may have been started in another folder.
            is_folder = is_pretrained(model) and not model.startswith(HUB)
            name = str(Path(model).expanduser().absolute()) if is_folder else model
            request = messages.Capture(
                name, str(Path.cwd()), plan, suffixes, folder, setups, options.trust
            )
            if is_pretrained(model) and not importlib.util.find_spec("transformers"):
                raise UsageError(f'to load {model}: pip install "pytest-op-oracle[transformers]"')
            framework = _likely_framework(model)
            worker = dataclasses.replace(worker, readers=LIKELY_IMPORTS[framework])
            collect = worker.submit(request)
            if not converted:
                _start_routes(pool, framework, wanted, plan.precision)
            captured = collect()
            yield SourceFile(captured.graph_file, worker, plan, converted, captured)


def _reading(worker: ModelWorker, file: str) -> ModelWorker:
    form = format_of(file)
    if not importlib.util.find_spec(package := form.reader.partition(".")[0]):
        raise UsageError(f"reading {form.description} needs {package}: install it")
    return dataclasses.replace(worker, readers=(form.reader,))


def _likely_framework(function: str) -> str:
    """Only a guess, to save time: what the worker imports, all its forks share."""
    (where, _, name), text = function.rpartition(":"), b""
    with suppress(OSError):
        file = where if where.endswith(".py") else f"{where.replace('.', '/')}.py"
        text = Path(file).read_bytes()
    if re.search(rb"(import|from) torch", text):
        # In a file that has both frameworks, the function's own lines decide.
        text = re.split(rb"\n(?=[^\s)])", text.partition(f"def {name}(".encode())[2])[0]
    framework = "tf" if re.search(rb"\b(tensorflow|keras|tf)\b", text) else "torch"
    return framework if importlib.util.find_spec(LIKELY_IMPORTS[framework][0]) else ""


def _start_routes(pool: Pool, framework: str, wanted: Wanted, precision: str) -> None:
    """While the model is being built. An error comes again once its routes are certain."""
    with suppress(UsageError, OracleError):
        usable = check_routes.for_framework(framework) if framework else []
        for each in check_routes.choose(usable, wanted, "", precision).targets:
            pool.prepare(each.backend, each.route)
