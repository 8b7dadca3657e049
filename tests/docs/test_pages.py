"""Every page's commands are ones that the oracle takes, its code parses, and its links lead on."""

import ast
import re
import shlex

import manual
import pytest
from manual import PAGES, ROOT

from oracle.cli import command_line

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def words_of_commands(page, program):
    for language, text in manual.blocks(page):
        for line in manual.commands(text) if language in ("sh", "console") else ():
            for command in line.removeprefix("$ ").split(" && "):
                if re.match(rf"(\S*/)?{program} ", command):
                    yield shlex.split(command, comments=True)[1:]


def anchors(page):
    found = manual.tokens(page)
    headings = [found[n + 1].content for n, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_its_commands_parse(page, pytester):
    for arguments in words_of_commands(page, "oracle"):
        command_line().parse_args(arguments)
    for arguments in words_of_commands(page, "pytest"):
        pytester.parseconfig(*arguments)


@every_page
def test_its_code_parses(page):
    for language, text in manual.blocks(page):
        if language == "python":
            # An excerpt leaves out some entries of a dict.
            ast.parse(text.replace(", ...}", "}"))


@every_page
def test_its_links_lead_somewhere(page):
    inline = [child for each in manual.tokens(page) for child in each.children or ()]
    for link in filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline)):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link
