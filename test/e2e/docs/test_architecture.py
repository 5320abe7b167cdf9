"""Keeps the manual true: the examples of docs/architecture.md, and the links of every page.

An example is an `sh` block with another block right below it, which shows some of the output.
"""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import CASTNN, ROOT, call

ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text()
EXAMPLES = re.findall(r"^```sh\n([^`]*)```\n```\w+\n([^`]*)```", ARCHITECTURE, re.MULTILINE)
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("samples/**/README.md")])


def first_missing_line(excerpt, output):
    """Each line must follow the last in `output`, on the same line of it or a later one."""
    position = 0
    for line in excerpt.splitlines():
        pieces = [re.escape(piece.strip()) for piece in line.split("...") if piece.strip()]
        found = re.compile(".*?".join(pieces)).search(output, position)
        if not found:
            return line
        position = found.end()
    return None


def test_an_excerpt_may_wrap_and_omit_but_not_differ():
    output = "a = f(1, 2) {x}\nb = g(a)\nc = h(b)\n"
    assert first_missing_line("a = f(...)\n  {x}\n...\nc = h(b)", output) is None
    assert first_missing_line("b = g(a)\na = f(1, 2)", output) == "a = f(1, 2)"
    assert first_missing_line("a = ... g(a)", output) == "a = ... g(a)"


def test_every_command_shows_its_output():
    assert len(EXAMPLES) == ARCHITECTURE.count("```sh") > 0


@pytest.mark.parametrize(("commands", "excerpt"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(commands, excerpt, tmp_path):
    for model in Path(__file__).parent.glob("*.onnxtxt"):
        shutil.copy(model, tmp_path)
    env = {"PATH": f"{CASTNN.parent}:{os.environ['PATH']}"}
    status = 1 if excerpt.startswith("error:") else 0
    done = call("bash", "-eo", "pipefail", "-c", commands, status=status, cwd=tmp_path, env=env)
    output = done.stderr if status else done.stdout
    missing = first_missing_line(excerpt, output)
    assert missing is None, f"{commands}does not print\n{missing}\nin\n{output}"


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)]+)\)", prose_of(page))
    assert [link for link in links if not resolves(link, page)] == []
