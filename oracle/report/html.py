"""`index.html`."""

from collections.abc import Mapping

from oracle.report.records import Matrix


def page(matrix: Matrix, scripts: Mapping[str, str]) -> str:
    return ""
