"""Runs what the docs show. A `console` block is one that needs root, a cluster or a long time."""

import ast
import re
import runpy
import shlex
import subprocess
import sys

import pytest

from tests.examples import blocks
from tests.rig import ROOT, keeps_real_time, system_program

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


def pages_with_commands():
    for page in PAGES:
        commands = "".join(text for language, _, text in blocks(page) if language in ("sh", "python"))
        if commands and page != TUTORIAL:
            marks = [pytest.mark.realtime] * any(map(keeps_real_time, commands.splitlines()))
            yield pytest.param(page, marks=marks, id=page.name)


def follow(rig, page):
    """Saves the page's files and runs its commands. Returns what they printed."""
    (rig.folder / "examples").symlink_to(ROOT / "examples")
    rig.env |= {"PYTHONPATH": str(rig.folder / "installed")}
    servers, printed = [], ""
    for language, name, text in blocks(page):
        if name:
            (rig.folder / name).parent.mkdir(exist_ok=True)
            (rig.folder / name).write_text(text)
        elif language == "python":
            rig.run(sys.executable, "-c", text)
        for line in text.splitlines() if language == "sh" else ():
            if (words := shlex.split(line, comments=True))[-1] == "&":
                servers.append(rig.spawn(*words[:-1], "--json", stdout=subprocess.PIPE, text=True))
                assert (ready := servers[-1].stdout.readline()) and '"error"' not in ready, line
            else:
                line = line.replace("pip install", "pip install --target installed")  # and not beside kheperad itself
                assert "socat" not in line or system_program("socat")
                printed += rig.run("bash", "-o", "pipefail", "-c", line).stdout
                assert '"error"' not in printed, line
    assert [server.args for server in servers if server.poll() is not None] == []
    return printed


@pytest.mark.system
@pytest.mark.timeout(400)
@pytest.mark.parametrize("page", list(pages_with_commands()))
def test_the_commands_work_as_shown(rig, page):
    follow(rig, page)


@pytest.mark.system
@pytest.mark.realtime
def test_the_tutorial_turns_out_as_it_says(rig):
    printed = follow(rig, TUTORIAL)
    avoiding, near, following = map(float, re.findall(r"time stuck +([\d.]+)%", printed))
    assert max(avoiding, following) < 5 and near > 50
    champion, braitenberg = (
        float(re.findall(rf"{row} +([\d.]+)", printed)[-1]) for row in ("controller", "Braitenberg")
    )
    assert champion > 0.5 and braitenberg < 0.1


def test_the_reference_is_what_the_code_says():
    for file, build in runpy.run_path(ROOT / "docs/reference/build.py")["PAGES"].items():
        assert (ROOT / "docs/reference" / file).read_text() == build(), "run `make reference`"


def test_each_message_in_troubleshooting_is_in_the_source():
    sources = [*ROOT.glob("kheperad/**/*.py"), *ROOT.glob("plugins/**/*.py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source.read_text()))]
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    messages = re.findall(r"(?m)^\| `(.+?)` \|", (ROOT / "docs/troubleshooting.md").read_text())
    assert messages
    assert [part for message in messages for part in message.split("...") if part.strip() not in texts] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / path if path else page).exists(), path
        assert not heading or heading in anchors(target), heading
