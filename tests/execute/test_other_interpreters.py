"""Workers that another command starts, and workers whose children are spawned as on macOS."""

import sys

SPAWNING = """
import multiprocessing, runpy, sys
from oracle.worker import serve

if __name__ == "__main__":
    serve.CONTEXT = multiprocessing.get_context("spawn")
    open("started", "w").close()
    sys.argv = sys.argv[3:]
    runpy.run_module("oracle.worker", run_name="__main__")
"""


def test_spawned_children_of_another_command_give_the_same_verdicts(project):
    def outcome(*arguments):
        few = ("--oracle-examples=4", "--oracle-pack=1", "--oracle-budget=0.001", "-k", "static")
        project.oracle(*few, *arguments, fault="abort")
        (cell,) = project.matrix()["cells"]
        return cell["passed"], [finding["signature"] for finding in cell["findings"]]

    command = f"planted={sys.executable} {project.makepyfile(spawning=SPAWNING)}"
    assert outcome("--oracle-python", command) == outcome() == (3, ["SIGABRT"])
    assert (project.path / "started").exists()
