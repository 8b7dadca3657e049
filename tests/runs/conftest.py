import logging

import pytest
from checking import MODELS

from oracle.cli import main
from oracle.execute.pool import Pool
from oracle.progress import log
from oracle.runs import source_file


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    """The file that lists the ops on which the planted backend is wrong."""
    return tmp_path_factory.mktemp("planted") / "faults"


@pytest.fixture(scope="session")
def shared_pool():
    """One worker for all tests, since importing the frameworks takes longer than a check."""
    pool = Pool({})
    yield pool
    Pool.close(pool)


@pytest.fixture
def warm(planted, shared_pool, faults, monkeypatch):
    faults.write_text("")
    monkeypatch.setenv("PLANTED_OPS", str(faults))
    monkeypatch.setattr(
        source_file, "Pool", lambda commands: Pool(commands) if commands else shared_pool
    )
    monkeypatch.setattr(shared_pool, "close", lambda: None)


@pytest.fixture
def check(warm, shared_pool, faults, tmp_path, monkeypatch, capsys):
    """Run the command. `complaint` is its one line on bad input."""
    monkeypatch.chdir(tmp_path)
    file = faults

    def call(model, *arguments, backends="planted", faults="", command="check"):
        file.write_text(faults)
        model = model if "." in model or ":" in model else f"{MODELS}:{model}"
        capsys.readouterr()
        status = main([command, model, *["--backends", backends] * bool(backends), *arguments])
        if any(each.startswith("--setup") for each in arguments):
            # A set-up runs beside the model too, and a planted fault must not reach later tests.
            shared_pool.unload_model()
        call.out, call.err = capsys.readouterr()
        # A test that fails shows them.
        print(call.err, call.out)
        if status == 4:
            (call.complaint,) = [each for each in call.err.splitlines() if " s  " not in each]
            assert not call.out
        return status

    return call


@pytest.fixture
def ctrl_c_at(caplog):
    """Interrupt at the first step, or the nth, whose text has these words. Returns all texts."""
    caplog.set_level(logging.DEBUG, "oracle")

    def arm(words, nth=1):
        def watch(record):
            said.append(record.getMessage())
            if words in said[-1] and sum(words in each for each in said) == nth:
                raise KeyboardInterrupt
            return True

        log.addFilter(watch)
        watchers.append(watch)
        return said

    said, watchers = [], []
    yield arm
    for each in watchers:
        log.removeFilter(each)
