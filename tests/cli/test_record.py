import fcntl
import itertools
import json
import os
import signal
from subprocess import DEVNULL, PIPE

import pytest
from mcap.reader import make_reader

from kheperad.api import Source
from kheperad.recording.files import Recording
from tests.rig import until


def start_recording(rig, daemon, *prefix, stderr=PIPE):
    words = "kheperactl", "--socket", daemon.socket, "record", "r.mcap", "--json"
    recorder = rig.spawn(*prefix, *words, stdin=DEVNULL, stdout=PIPE, stderr=stderr, text=True)
    until(lambda: (file := rig.folder / "r.mcap").exists() and file.stat().st_size)
    return recorder


def drive(daemon, ticks):
    """Each frame holds the controller's name, so these have over 50 kB."""
    daemon.client().load(Source("n" * 50_000, b"01" * 28), start=True, steps=ticks)
    return daemon.reaches("idle")


def test_a_recorder_that_is_held_up_to_the_end_says_which_ticks_it_lost_and_so_does_export(rig):
    _, daemon = rig.pair("--lockstep")
    recorder = start_recording(rig, daemon)
    recorder.send_signal(signal.SIGSTOP)
    until(lambda: drive(daemon, 100) and daemon.status().dropped["frames"])
    recorder.terminate()
    recorder.send_signal(signal.SIGCONT)
    shown, warned = recorder.communicate()
    ticks = [frame.tick for frame in Recording(rig.folder / "r.mcap").frames()]
    lost = [[before + 1, after - 1] for before, after in itertools.pairwise(ticks) if after > before + 1]
    exported = rig.run("kheperactl", "export", "r.mcap", "r.csv", "--json")
    assert lost and json.loads(shown)["lost_ticks"] == json.loads(exported.stdout)["lost_ticks"] == lost
    assert (rig.folder / "r.csv").stat().st_size > 8e6, "the daemon kept too little for it"
    assert all("ticks {} to {} are lost".format(*lost[0]) in text for text in (warned, exported.stderr))


def test_a_recorder_whose_output_is_blocked_loses_no_tick(rig):
    _, daemon = rig.pair("--lockstep")
    screen, terminal = os.pipe()
    for end in (screen, terminal):
        rig.stack.callback(os.close, end)
    os.write(terminal, bytes(fcntl.fcntl(terminal, fcntl.F_GETPIPE_SZ)))
    recorder = start_recording(rig, daemon, stderr=terminal)
    drive(daemon, 300)
    os.read(screen, 2**20)
    recorder.terminate()
    result = json.loads(recorder.communicate()[0])
    assert result["frames"] > 300 and result["lost_ticks"] == []


@pytest.mark.parametrize("prefix", [[], ["nohup"]])
def test_a_hangup_leaves_a_whole_file_with_its_index_unless_it_is_ignored(rig, prefix):
    _, daemon = rig.pair("--lockstep")
    recorder = start_recording(rig, daemon, *prefix)
    recorder.send_signal(signal.SIGHUP)
    if prefix:
        drive(daemon, 20)
        recorder.terminate()
    frames = json.loads(recorder.communicate()[0])["frames"]
    with (rig.folder / "r.mcap").open("rb") as file:
        assert make_reader(file).get_summary().statistics.message_count == frames > 20 * len(prefix)
