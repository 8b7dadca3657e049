"""A graph simplifier, as a stage that the setting `simplify` adds after an exporter to ONNX."""

from collections.abc import Mapping
from typing import Any

from oracle.route import Job, Route, Stage

SETTING = "simplify"


def _with_onnxslim(onnx_file: str, job: Job) -> str:
    if job.optimize:
        import onnxslim

        slimmed = f"{job.folder}/slimmed.onnx"
        onnxslim.slim(onnx_file, slimmed)
        onnx_file = slimmed
    return onnx_file


# By the setting's value, which is also the module and the package.
SIMPLIFIERS = {
    "onnxslim": Stage(
        "simplify",
        _with_onnxslim,
        needs=("onnxslim",),
        component="onnxslim",
        part="optimiser",
        optimiser="onnxslim",
        takes="onnx",
        gives="onnx",
    )
}


def as_set(route: Route, settings: Mapping[str, Any]) -> Route:
    return route.with_stage(SIMPLIFIERS.get(settings.get(SETTING, "")))
