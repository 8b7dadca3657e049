"""What goes into a route's folder: the model, the converted file, and their scripts."""

import shutil
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from oracle.core.fix import RouteFix
from oracle.core.generation import Generation
from oracle.core.model import Captured
from oracle.execute.rewriter import Rewriter
from oracle.findings import generation_script
from oracle.findings.convert_script import CALIBRATION_FILE, convert_script
from oracle.findings.run_script import RunScript
from oracle.frameworks.formats import format_of
from oracle.report import fix_folder
from oracle.runs.check_route import RouteCheck
from oracle.runs.fix_generation import after_generating
from oracle.runs.fix_route import RouteFixer

RUN = "run.py"


def write_route(
    fixer: RouteFixer,
    check: RouteCheck,
    rewriter: Rewriter,
    folder: Path,
    captured: Captured | None,
) -> tuple[RouteFix, Path]:
    """The record, and the folder that it went to."""
    record, last = fixer.finish()
    original, executor = check.runner.source, last.on(check.runner).executor
    whole, scripts = original, {}
    if fixer.lowered:
        whole, executor = fixer.lowered.whole, fixer.lowered.runner.executor
    if not fixer.is_refused:
        scripts["fix.py"] = rewriter.script([*last.rounds], last.functional, last.reached)
        scripts["convert.py"] = convert_script(executor, whole, last.file)
    # An edit with which the export differs from the model is nothing to apply.
    if check.captured and check.captured.diff and (record.verified or not original.mismatch):
        scripts["source.diff"] = check.captured.diff
    converted = Path(fixer.converted) if record.verified else None
    if converted and CALIBRATION_FILE in scripts["convert.py"]:
        sets = map(whole.case.laid_out, range(whole.case.given))
        np.savez(converted / CALIBRATION_FILE, *(x for each in sets for x in each.values()))
    if converted and fixer.ports:
        script = RunScript(check.calling, original, fixer.ports)
        record.inputs, record.outputs, record.state = script.places()
        for name, array in script.first_state().items():
            (converted / name).parent.mkdir(exist_ok=True)
            np.save(converted / name, array)
        if executor.backend.open_file:
            record = _write_run_script(record, converted, script, check, captured)
    converted = converted if record.verified else None
    if converted and last.file != original.file and not (last.functional or last.rounds):
        # The module's own trace is the source here, and its export is written all the same.
        shutil.copy(original.file, converted)
    source = None if fixer.is_refused else Path(last.file)
    if source and not converted and format_of(last.file).framework != rewriter.source:
        # An exporter's own product is a converted file, and one that is not verified never ships.
        source = Path(original.file)
    return record, fix_folder.write(folder, record, source, converted, scripts, check.options.file)


def write_parts(
    folder: Path, staged: Path, record: RouteFix, last: RouteCheck, generation: Generation | None
) -> tuple[RouteFix, Path]:
    """As `write_route`. `staged` has the folder of each part. `last` is the decoder's check."""
    if record.verified and last.calling and generation and last.runner.executor.backend.open_file:
        text = generation_script.of_two_parts(last.calling, last.runner.source.case, generation)
        (staged / RUN).write_text(text, "utf-8")
        record = after_generating(record, staged / RUN, last, generation)
    if not record.verified:
        record.parts = [replace(each, files={}) for each in record.parts]
    converted = staged if record.verified else None
    return record, fix_folder.write(folder, record, None, converted, {}, "")


def _write_run_script(
    record: RouteFix, folder: Path, script: RunScript, check: RouteCheck, captured: Captured | None
) -> RouteFix:
    """The record changes if the model is a decoder, which then generates."""
    backend, route = check.runner.executor.backend, check.runner.executor.route
    text = script.text(backend, route)
    generation = captured.generation if captured and not captured.part else None
    if generation and check.calling:
        case = check.runner.source.case
        text = generation_script.of_a_decoder(text, check.calling, case, generation)
    (folder / RUN).write_text(text, "utf-8")
    return after_generating(record, folder / RUN, check, generation) if generation else record
