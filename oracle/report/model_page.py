"""`index.html` for `oracle check`: the verdict on each route, its blockers, and a plot by layer."""

import math
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

import jinja2

from oracle.core.model import Layer
from oracle.report import check_text, diagnosis_text, words
from oracle.report.records import Matrix

# The plot's range, in powers of ten of the bound.
LEAST, MOST = -3, 6


class Bar(NamedTuple):
    layer: Layer
    # In percent of the plot's width.
    length: float
    text: str


def page(name: str, layers: Mapping[str, Sequence[Layer]], matrix: Matrix) -> str:
    """`layers` is by route."""
    text = files("oracle.report").joinpath("page/model.html").read_text("utf-8")
    template = jinja2.Template(
        text, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    return template.render(
        name=name,
        matrix=matrix,
        bars={route: [*map(_bar, each)] for route, each in layers.items()},
        bound_at=_length(1),
        fields=check_text.fields,
        verdict_words=check_text.verdict_words,
        diagnosis_text=diagnosis_text,
        label=words.label,
        side_by_side=words.side_by_side,
    )


def _bar(layer: Layer) -> Bar:
    text = f"{layer.share:.2g}" if math.isfinite(layer.share) else "wrong shape, or not finite"
    return Bar(layer, _length(layer.share), text)


def _length(share: float) -> float:
    power = math.log10(min(max(share, 10.0**LEAST), 10.0**MOST))
    return round(100 * (power - LEAST) / (MOST - LEAST), 1)
