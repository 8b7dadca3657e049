"""Read the manual's pages, and follow one as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
# The first line of a block that the reader is to save.
FILE_NAME = re.compile(r"# ([\w/]+\.py)\n")


def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text())


def blocks(page):
    """Each is a language and a text."""
    return [(each.info, each.content) for each in tokens(page) if each.type == "fence"]


def commands(text):
    return text.replace("\\\n", "").splitlines()


def save_files(page, folder):
    for language, text in blocks(page):
        if language == "python" and (name := FILE_NAME.match(text)):
            (folder / name[1]).parent.mkdir(exist_ok=True)
            (folder / name[1]).write_text(text)


def run(command, folder):
    """What it prints. It must exit with 0, or with the status that its comment names."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    status = re.search(r"# exits with (\d)", command)
    assert done.returncode == int(status[1] if status else 0), done.stdout + done.stderr
    return done.stdout


def follow(page, folder):
    """Run each `sh` block. Each line of a `text` block must start one that was printed last."""
    save_files(page, folder)
    printed = []
    for language, text in blocks(page):
        if language == "sh":
            output = "".join(run(command, folder) for command in commands(text))
            printed = [" ".join(line.split()) for line in output.splitlines()]
        elif language == "text":
            for line in text.splitlines():
                start = " ".join(line.split())
                assert any(each.startswith(start) for each in printed), f"{line!r}\n{output}"
