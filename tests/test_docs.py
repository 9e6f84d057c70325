"""Runs what the docs show. A `console` block is one that needs root, a cluster or a long time."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.examples import blocks
from tests.rig import ROOT, keeps_real_time, system_program

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def pages_with_commands():
    for page in PAGES:
        if commands := "".join(text for language, _, text in blocks(page) if language in ("sh", "python")):
            marks = [pytest.mark.realtime] * any(map(keeps_real_time, commands.splitlines()))
            yield pytest.param(page, marks=marks, id=page.name)


@pytest.mark.system
@pytest.mark.timeout(400)
@pytest.mark.parametrize("page", list(pages_with_commands()))
def test_the_commands_work_as_shown(rig, page):
    (rig.folder / "examples").symlink_to(ROOT / "examples")
    rig.env |= {"PYTHONPATH": str(rig.folder / "installed")}
    servers = []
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
                assert '"error"' not in rig.run("bash", "-o", "pipefail", "-c", line).stdout
    assert [server.args for server in servers if server.poll() is not None] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / path if path else page).exists(), path
        assert not heading or re.search(f"(?im)^#+ {'.?'.join(heading.replace('-', ' '))}$", target.read_text()), (
            heading
        )
