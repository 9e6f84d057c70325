"""A fresh environment outside the checkout, used by somebody who is not root.

$INSTALL_PYTHON and $INSTALL_FROM choose another interpreter, and a source other than a wheel, such as a git URL.
"""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest

from tests.rig import ROOT, system_program, until

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.mark.realtime
@pytest.mark.system
@pytest.mark.timeout(500)
def test_the_main_job_runs_from_an_installed_wheel(rig):
    is_root, scripts = os.geteuid() == 0, rig.folder / "env/bin"
    python = os.environ.get("INSTALL_PYTHON") or (
        "/usr/bin/python3" if is_root else sys.executable
    )  # root's own is private
    if not (source := os.environ.get("INSTALL_FROM")):
        rig.run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        (source,) = rig.folder.glob("dist/*.whl")
    pinned = "--no-compile", "--constraint", ROOT / "constraints.txt"
    rig.run(python, "-m", "venv", "--without-pip", "env")
    rig.run(sys.executable, "-m", "pip", "--python", scripts / "python", "install", *pinned, source, timeout=400)
    rig.folder.chmod(0o777)
    (links := rig.folder / "bin").mkdir()
    linking = re.search("^ln .*", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)[0]
    rig.run("bash", "-c", linking.replace("/opt/kheperad/bin", str(scripts)).replace("/usr/local/bin", str(links)))
    assert {link.name for link in links.iterdir() if link.exists()} == set(PROJECT["scripts"])
    rig.env = {"PATH": f"{links}:/usr/bin", "HOME": str(rig.folder)}
    user = [system_program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"] * is_root

    rig.run(*user, "kheperactl", "host-files", "host")
    assert f"ExecStart={scripts}/kheperad " in (rig.folder / "host/systemd/kheperad@.service").read_text()
    assert (rig.folder / "host/conf/grafana/dashboards/loop.json").exists()
    assert "already exists" in rig.run(*user, "kheperactl", "host-files", "host", ok=False).stderr
    assert "Compiling" in rig.run(*user, "khepera-evolve", "run", "host/examples/experiment.toml", "--out=run").stderr

    rig.spawn(*user, "khepera-sim", "--link=robot", "--log=log", stdout=subprocess.PIPE).stdout.readline()
    daemon = rig.spawn(*user, "kheperad", "--port=robot", "--metrics=off", "--json", stdout=subprocess.PIPE)
    daemon.stdout.readline()
    rig.run(*user, "kheperactl", "load", "host/examples/proximity.bin", "--start")
    assert b"http://127.0.0.1" in rig.spawn(*user, "kheperactl", "view", stdout=subprocess.PIPE).stdout.readline()

    def motors():
        return json.loads((rig.folder / "log").read_text().split("\n")[-2])["motors"]

    until(lambda: any(motors()))
    daemon.kill()
    until(lambda: not any(motors()))
