import pytest
from checking import MODELS

from oracle.cli import main
from oracle.execute.pool import Pool
from oracle.runs import check as run
from oracle.runs import fix, scan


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
    for module in (run, fix, scan):
        monkeypatch.setattr(
            module, "Pool", lambda commands: Pool(commands) if commands else shared_pool
        )
    monkeypatch.setattr(shared_pool, "close", lambda: None)


@pytest.fixture
def check(warm, faults, tmp_path, monkeypatch, capsys):
    """Run the command. `complaint` is its one line on bad input."""
    monkeypatch.chdir(tmp_path)
    file = faults

    def call(model, *arguments, backends="planted", faults="", command="check"):
        file.write_text(faults)
        model = model if "." in model or ":" in model else f"{MODELS}:{model}"
        capsys.readouterr()
        status = main([command, model, *["--backends", backends] * bool(backends), *arguments])
        call.out, call.err = capsys.readouterr()
        # A test that fails shows them.
        print(call.err, call.out)
        if status == 4:
            (call.complaint,) = [each for each in call.err.splitlines() if " s  " not in each]
            assert not call.out
        return status

    return call
