"""The rig keeps each test in its phase, and leaves nothing behind."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest

from kheperad.host import paths
from tests.nursery import Forked
from tests.rig import ROOT, Rig, has_ended


def test_an_orphan_is_ended_with_its_own_rig_and_with_no_other(rig):
    def orphan(rig):
        return psutil.Process(int(rig.run("sh", "-c", "setsid sleep 600 > /dev/null 2>&1 & echo $!").stdout))

    with Rig() as inner:
        ended, spared = orphan(inner), orphan(rig)
        assert not has_ended(ended)
    assert has_ended(ended) and not has_ended(spared)


def test_what_belongs_in_another_phase_is_refused(rig):
    for start, mark in (
        (rig.robot, "realtime"),
        (lambda: rig.daemon("robot"), "realtime"),
        (lambda: rig.run("bash", "-c", "kv a.net 1 -p sim://"), "realtime"),
        (lambda: rig.spawn("dask", "--version", stdout=subprocess.DEVNULL), "system"),
    ):
        with pytest.raises(AssertionError, match=f"needs @pytest.mark.{mark}"):
            start()
    assert not rig.processes()


def test_commands_are_forked_unless_their_environment_is_changed(rig):
    """If this stopped working, the tests would only take twice as long."""
    assert all(isinstance(each.process, Forked) for each in rig.pair("--lockstep"))
    rig.env["PYTHONPATH"] += os.pathsep + "elsewhere"
    assert not isinstance(rig.spawn("kheperactl", "--version"), Forked)


def test_code_that_runs_within_the_tests_finds_none_of_the_users_files_or_daemons():
    private = Path(os.environ["XDG_STATE_HOME"])
    assert private.name.startswith("kheperad-") and paths.cache_dir().is_relative_to(ROOT)
    assert all(socket.is_relative_to(private) for socket in paths.client_sockets())
