"""Write a live torch module as each file that a route starts from."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from oracle.core.case import Case, laid_out, layout_of
from oracle.core.model import Arrays, Captured, Dynamic, InputPlan
from oracle.core.verdict import Verdict
from oracle.errors import UsageError
from oracle.frameworks import torch_export, torch_lengths
from oracle.frameworks.observe import Observation
from oracle.frameworks.probing.probe import Prober
from oracle.frameworks.probing.value_probes import ValueProbes
from oracle.frameworks.refusals import patch
from oracle.frameworks.refusals.edits import SourceEdit
from oracle.frameworks.source_model import TRAINING
from oracle.frameworks.torch_branches import TracedBranches
from oracle.frameworks.torch_export import STAGES
from oracle.frameworks.torch_lifted import LiftedModule, written_buffers
from oracle.frameworks.torch_live import Flat, LiveModule
from oracle.frameworks.torch_mender import Mender, refusal_of
from oracle.frameworks.torch_models import ExportedModel, ScriptModel
from oracle.frameworks.torch_state import state_restored
from oracle.generate import model_inputs
from oracle.generate.model_inputs import resized, shapes_of
from oracle.generate.size_search import SizeSearch
from oracle.generate.size_space import Guard, SizeSpace
from oracle.judge.compare import compare
from oracle.judge.exceptions import summary, verdict_of
from oracle.judge.model_bound import expect_roughly
from oracle.route import Job

UNSAVED = "the model exports, but torch cannot save it for a worker. Try fewer dynamic axes: "
NO_ROWS = "the trace raises an error where a threshold has kept no row"


def capture(
    live: LiveModule, input_plan: InputPlan, suffixes: Collection[str], folder: str
) -> tuple[Captured, Observation | None]:
    """There is no observation if no file could be made."""
    if any(each.training and _is_random_or_adapts(each) for each in live.module.modules()):
        raise UsageError(TRAINING)
    return TorchCapture(live, input_plan, folder).run(suffixes)


class TorchCapture:
    def __init__(self, live: LiveModule, plan: InputPlan, folder: str) -> None:
        self._live, self._plan, self._folder = live, plan, folder
        self._given = given = plan.inputs[0]
        case = Case({}, {}, [given], layouts={name: layout_of(x) for name, x in given.items()})
        self._captured = Captured({}, f"{folder}/model.pt2", case)
        # The probes that were made while the export was mended, and the lines that they cross.
        self._probed: Observation | None = None
        self._crossed: set[str] = set()
        self._trace_edits: list[SourceEdit] = []

    def run(self, suffixes: Collection[str]) -> tuple[Captured, Observation | None]:
        live, captured, plan = self._live, self._captured, self._plan
        try:
            live.find_written_inputs()
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"the model fails on its inputs: {summary(error)}") from None
        live.exported_on = _exportable(live, plan)
        program = self._export()
        if plan.lifts_state and ".pt2" in captured.files and (lifted := self._lift(program)):
            observation = Observation(lifted, lifted.declared(plan), plan)
            captured.example = replace(observation.observed.case)
            return captured, observation
        if not captured.files and (plan.ships or plan.converted) and live.can_be_traced:
            # A trace is then the only graph, and what other routes start from.
            suffixes = [*suffixes, ".pt", *([".onnx"] if plan.ships else [])]
        # The trace also serves the legacy exporter's search, since that exporter starts from one.
        if {".pt", ".onnx"} & {*suffixes}:
            self._trace()
        if not captured.files:
            return captured, None
        if live.captured is None:
            captured.graph_file = captured.files[".pt"]
            live.use(ScriptModel(captured.graph_file))
        observation = self._probed if self._probed and not live.edits else self._observation()
        captured.example = replace(observation.observed.case, runs=[self._given])
        if ".onnx" in suffixes:
            self._convert(".onnx")
        return captured, observation

    def _export(self) -> Any:
        live, captured, plan = self._live, self._captured, self._plan
        # `oracle check` judges the module as it is, so only `fix` mends a branch on sizes.
        frozen = self._frozen if plan.ships else lambda program: ()
        mender = Mender(
            live, lambda: live.export(live.exported_on, plan.dynamic), frozen, plan.budget
        )
        program, error = mender.run(), mender.error
        captured.refusals, live.captured = mender.refusals, None
        if program is not None:
            self._write(".pt2", lambda file: self._save(program, file))
        if unsaved := captured.failures.get(".pt2"):
            # The user's own conversion would not save it, so no route is at fault.
            captured.failures[".pt2"] = Verdict("unverified", message=UNSAVED + unsaved.message)
        if ".pt2" not in captured.files:
            live.edits, captured.refusals = [], [replace(x, remedy="") for x in mender.refusals]
        else:
            captured.diff = patch.diff_of(live.edits)
            live.use(ExportedModel(program, [*self._given], self._scope))
        if error and not (plan.ships and ".pt2" in captured.files):
            captured.failures[".pt2"] = verdict_of(error, STAGES[".pt2"].name, 0)
        return program

    def _lift(self, program: Any) -> LiftedModule | None:
        """None if it has no state in buffers. A route that traces gets the new program too."""
        try:
            buffers = written_buffers(self._live, program)
            lifted = (
                LiftedModule(self._live, program, buffers, self._plan.dynamic) if buffers else None
            )
        except Exception:
            # The module is then checked as it is, and the verdict says that its state is lost.
            return None
        if lifted is None:
            return None
        torch_export.save(lifted.program, self._captured.files[".pt2"], lifted.names, "model")
        return lifted

    def _frozen(self, program: Any) -> Sequence[Guard]:
        """The model's own branches on whose other side the program is not the module."""
        live = self._live
        live.use(ExportedModel(program, [*self._given], self._scope))
        branches = [each for each in live.guards if each.line]
        if not self._crossed >= {each.line for each in branches}:
            self._crossed.update(each.line for each in branches)
            self._probed = self._observation()
        if self._probed is None:
            return ()
        observed = self._probed.with_probes()
        for run, (inputs, outputs) in enumerate(
            zip(observed.case.runs, observed.outputs, strict=False)
        ):
            crossed = [each for each in branches if each.fails_at(shapes_of(inputs))]
            is_told = run not in observed.case.history and (crossed or (live.edits and not run))
            if is_told and not _agrees(live, inputs, outputs):
                return crossed or branches
        return ()

    def _trace(self) -> None:
        live, captured, given = self._live, self._captured, self._given
        self._convert(".pt")
        # Until it is shown to be harmless, any branch counts as frozen.
        captured.frozen = "a line that could not be found"
        with suppress(Exception):
            branches = torch_lengths.traced(live, given)
            captured.frozen, live.landmarks = branches.first_line, branches.landmarks
            captured.frozen = self._frozen_line(branches)
            if captured.frozen and self._plan.ships:
                self._mend_trace(branches)
            if branches.computes_sizes and not self._plan.ships:
                axes = [(name, axis) for name, x in given.items() for axis in range(x.ndim)]
                program = live.export(
                    live.exported_on, [Dynamic(*x, is_required=False) for x in axes]
                )
                self._save(program, f"{self._folder}/sized.pt2")
                captured.sized = f"{self._folder}/sized.pt2"

    def _frozen_line(self, branches: TracedBranches) -> str:
        return torch_lengths.frozen_line(
            self._live, self._given, branches, self._captured.files[".pt"]
        )

    def _mend_trace(self, branches: TracedBranches) -> None:
        captured, edits = self._captured, torch_lengths.edits_for_no_rows(branches)
        if not edits:
            return
        self._trace_edits = edits
        self._convert(".pt")
        if ".pt" not in captured.failures and not self._frozen_line(branches):
            captured.frozen, captured.trace_diff = "", patch.diff_of(edits)
            captured.trace_refusals = [refusal_of(each, NO_ROWS) for each in edits]
        else:
            self._trace_edits = []
            captured.failures.pop(".pt", None)
            self._convert(".pt")

    def _convert(self, suffix: str) -> None:
        def make(file: str) -> None:
            # Not under `no_grad`, where some layers call fused ops that no converter has.
            stage, live = STAGES[Path(file).suffix], self._live
            job = Job([self._captured.example], live.call, {}, folder=self._folder)
            with state_restored(live.module), patch.applied(self._trace_edits):
                product = stage.run(Flat(live.module, live.call), job)
            if stage.gives != "onnx":
                product.save(file)

        self._write(suffix, make)

    def _write(self, suffix: str, make: Callable[[str], None]) -> None:
        try:
            make(file := f"{self._folder}/model{suffix}")
        except UsageError:
            raise
        except Exception as error:
            self._captured.failures[suffix] = verdict_of(error, STAGES[suffix].name, 0)
        else:
            self._captured.files[suffix] = file

    def _save(self, program: Any, file: str) -> None:
        torch_export.save(program, file, [*self._given], self._scope)

    @property
    def _scope(self) -> str:
        return "" if self._live.keeps_signature else "model"

    def _observation(self) -> Observation:
        return Observation(self._live, self._live.declared(self._plan), self._plan)


def _agrees(live: LiveModule, inputs: Arrays, outputs: Arrays) -> bool:
    """To half of the digits. The final check has the real bound."""
    try:
        graph = live.graph(inputs)
        results = graph.run(graph.whole, inputs)
    except Exception:
        return False
    return not compare([expect_roughly(*each) for each in outputs.items()], results, {}).failed


def _exportable(live: LiveModule, input_plan: InputPlan) -> Arrays:
    """The example with no dynamic size below 2, since an export would fix such a size."""
    given = input_plan.inputs[0]
    axes = model_inputs.dynamic_axes(input_plan.dynamic, {n: x.ndim for n, x in given.items()})
    shapes = {
        name: tuple(max(n, 2) if axis in axes[name] else n for axis, n in enumerate(array.shape))
        for name, array in given.items()
    }
    if shapes == shapes_of(given):
        return given
    # Other sizes may have to grow with them, as a mask's does with its cache.
    prober = Prober(live, lambda inputs: inputs)
    with suppress(Exception):
        values = ValueProbes(prober, prober.run(given), keeps_values=True)
        declared = model_inputs.declared_by(given, input_plan.dynamic)
        space = SizeSpace(declared, shapes_of(given), {}, values.masks)
        search = SizeSearch(space, lambda each: {} if values.at(each) else None)
        shapes = space.shapes(search.at_least(2)) or shapes
    return {name: laid_out(resized(x, shapes[name]), layout_of(x)) for name, x in given.items()}


def _is_random_or_adapts(module: Any) -> bool:
    return "Dropout" in type(module).__name__ or getattr(module, "track_running_stats", False)
