from contextlib import closing

import pytest

from benchmarks.audit.driver import Driver


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with closing(Driver(tmp_path_factory.mktemp("audit"))) as shared:
        yield shared
