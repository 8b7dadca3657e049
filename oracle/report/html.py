"""`index.html`: the templates, styles and scripts of `page/`, with the report's data packed in."""

import base64
import gzip
import hashlib
import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import msgspec

from oracle.core.verdict import Difference
from oracle.report import absent, answer, history, page_data, results, words
from oracle.report.records import Matrix
from oracle.report.terms import TERMS

# Joined into one module, in this order. Each uses only those before it.
SCRIPTS = (
    "data",
    "code",
    "search",
    "state",
    "selection",
    "parts",
    "absent",
    "ops",
    "causes",
    "detail",
    "main",
)


def page(matrix: Matrix, scripts: Mapping[str, str]) -> str:
    code = "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    data = msgspec.json.encode(page_data.of(matrix, scripts, _render))
    return _render(
        "index.html",
        matrix=matrix,
        style=_asset("page.css"),
        code=code,
        code_hash=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        # The data is repetitive and most of the page, so it travels compressed.
        packed=base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode(),
    )


def _shades(window: Difference) -> dict[str, float]:
    """Darkness from 0 to 1, on one scale for both sides. NaN and infinities have none."""
    numbers = {}
    for text in (text for row in (*window.expected, *window.actual) for text in row):
        try:
            numbers[text] = float({"True": "1", "False": "0"}.get(text, text))
        except ValueError:
            continue
    # Halved, so that the span of the largest floats is finite.
    finite = {text: value / 2 for text, value in numbers.items() if math.isfinite(value)}
    low, high = min(finite.values(), default=0), max(finite.values(), default=0)
    return {text: (value - low) / (high - low or 1) for text, value in finite.items()}


def _asset(name: str) -> str:
    return (files("oracle.report") / "page" / name).read_text("utf-8")


def _render(name: str, **values: Any) -> str:
    return _templates().get_template(name).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(answer=answer, history=history, results=results, words=words)
    templates.globals.update(absent=absent, shades=_shades, terms=TERMS)
    return templates
