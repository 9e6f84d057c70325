import csv
import json
import subprocess

import msgspec
import pytest
from mcap.reader import make_reader

from kheperad.api import Source
from kheperad.api.errors import KheperaError
from kheperad.client import read_source
from kheperad.recording.files import Recording, recording_to
from kheperad.recording.replay import replay
from tests.rig import ROOT, Rig, scripted, until

NAME = '=HYPERLINK("x"),\n<b>'
GENOME = ROOT / "examples/proximity.bin"
NOISY_NET = b"n\n2\nL 0 1\nL 1 2\nN 0,0 N 2\nN 0,0 n\nN 1,0 M L\nN 1,1 M R\nW 0,0 1,0\nW 0,0 1,1\nW 1,0 1,1 40\n*"


@pytest.fixture(scope="module")
def recorded():
    """Begun in mid-run, so that a replay has to restore the network's state."""
    with Rig(marks=()) as rig:
        robot, daemon = rig.pair("--lockstep", "--set", "arena.width_mm=120", "--set", "arena.height_mm=120", stall_s=0)
        daemon.drive(robot, Source(NAME, GENOME.read_bytes()))
        daemon.ctl("record", "r.mcap", "--seconds", 6, "--csv", "r.csv")
        daemon.process.terminate()
        yield rig.folder / "r.mcap"


@pytest.fixture
def paced(tmp_path, recorded):
    """The same frames at the times of a real robot, so in a chunk for each second."""
    with recording_to(tmp_path / "paced.mcap") as recorder:
        for frame in Recording(recorded).frames():
            recorder.add(msgspec.json.encode(msgspec.structs.replace(frame, time=1.8e9 + frame.tick / 10)))
    return tmp_path / "paced.mcap"


def test_the_mcap_library_reads_it(recorded):
    with recorded.open("rb") as file:
        messages = list(make_reader(file, validate_crcs=True).iter_messages())
    ticks = [json.loads(message.data)["tick"] for _, _, message in messages]
    assert ticks == list(range(ticks[0], ticks[0] + 60)) and json.loads(messages[0][0].data)["type"] == "object"


def test_the_csv_has_each_tick_and_a_name_stays_text(recorded):
    with recorded.with_suffix(".csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    frames = list(Recording(recorded).frames())
    assert {row["controller"] for row in rows} == {"'" + NAME}
    told = [frame.sensors["proximity"][7] for frame in frames if "proximity" in frame.sensors]
    assert [int(row["proximity_7"]) for row in rows if row["proximity_7"]] == told and len(told) > 30
    assert [float(row["command_left_mm_s"]) for row in rows] == [frame.command_mm_s[0] for frame in frames]
    assert [float(row["pose_y_mm"]) for row in rows] == [frame.pose.y_mm for frame in frames]
    counts = [len(frame.telemetry["spikes"]["n0"]) for frame in frames if frame.telemetry]
    assert [int(row["spikes_n0"]) for row in rows if row["spikes_n0"]] == counts and len(counts) > 30


def test_the_same_controller_gives_the_same_commands_and_another_shows_where_it_differs(rig, recorded):
    for same in ([], [GENOME]):
        result = rig.json("kheperactl", "replay", recorded, *same)
        assert (result["differing"], result["fresh_starts"]) == (0, 0) and result["steps"] > 30
    assert rig.json("kheperactl", "replay", recorded, "--seed", 1)["differing"] > 0
    assert "motor commands differ" in (shown := rig.run("kheperactl", "replay", recorded, "braitenberg").stdout)
    assert shown.startswith("ticks ")
    failing = "scripted", "--option=misdeed=raise", "--option=at=1"
    assert "ZeroDivisionError" in rig.run("kheperactl", "replay", recorded, *failing, ok=False).stderr
    assert (
        "did not read the ambient"
        in rig.run("kheperactl", "replay", recorded, ROOT / "examples/kv/love.net", ok=False).stderr
    )


def test_any_cut_or_damage_yields_only_true_frames_and_says_so(tmp_path, paced):
    data, whole = paced.read_bytes(), list(Recording(paced).frames())
    with paced.open("rb") as file:
        counts, chunk_types = [], [index.chunk_start_offset for index in make_reader(file).get_summary().chunk_indexes]
    for at in [*range(200, len(data), 211), *chunk_types]:
        for broken in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            (tmp_path / "b.mcap").write_bytes(broken)
            frames = list((recording := Recording(tmp_path / "b.mcap")).frames())
            assert all(frame in whole for frame in frames) and (frames == whole or recording.damage), at
            counts.append(len(frames))
    assert len(set(counts)) > 5
    (tmp_path / "b.mcap").write_bytes(b"tick,time\n")
    with pytest.raises(KheperaError, match="not a recording"):
        replay(Recording(tmp_path / "b.mcap"))


@pytest.mark.realtime
def test_a_killed_recorder_leaves_a_file_that_opens_and_no_file_is_overwritten(rig):
    _, daemon = rig.pair()
    recorder = rig.spawn("kheperactl", "--socket", daemon.socket, "record", "r.mcap", stderr=subprocess.PIPE)
    recorder.stderr.readline()
    daemon.client().evaluate(Source("noisy.net", NOISY_NET), 2, 1)
    last = daemon.status().tick
    until(lambda: any(frame.tick > last for frame in Recording(rig.folder / "r.mcap").frames()), pause_s=0.2)
    recorder.kill()
    done = rig.run("kheperactl", "replay", "r.mcap", "--json")
    result = json.loads(done.stdout)
    assert "cut short" in done.stderr and result["steps"] > 30 and result["differing"] == 0
    assert rig.json("kheperactl", "export", "r.mcap", "r.csv")["rows"] > 40
    assert "already exists" in daemon.ctl("record", "r.mcap", ok=False).stderr


@pytest.mark.realtime
def test_a_recording_outlasts_a_restart_and_its_csv_names_pixels_and_probes(rig):
    robot, daemon = rig.pair()
    daemon.drive(robot, scripted(sensors=["pixels"], pixels=[13]))
    words = "kheperactl", "--socket", daemon.socket, "record", "r.mcap", "--csv", "r.csv"
    recorder = rig.spawn(*words, stderr=subprocess.PIPE, text=True)
    recorder.stderr.readline()
    daemon.ticks_pass(2)
    daemon.process.terminate()
    assert "goes on when it is back" in recorder.stderr.readline()
    daemon.process.wait()
    rig.daemon(robot).drive(robot, read_source(ROOT / "examples/kv/avoid.net"))
    until(lambda: any("probes" in frame.telemetry for frame in Recording(rig.folder / "r.mcap").frames()), pause_s=0.2)
    recorder.terminate()
    assert recorder.wait() == 0
    assert any("was restarted" in line or "lost" in line for line in recorder.stderr)
    with (rig.folder / "r.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    seen = [exchange["reply"].split(",")[3] for exchange in robot.exchanges if exchange["request"] == "T,2,Q,13"]
    assert next(row["pixels_13"] for row in rows if row["pixels_13"]) in seen
    assert not rows[0]["probe_1,0_output"] and any(row["probe_1,0_output"] for row in rows)


def test_a_fault_saves_what_led_up_to_it_within_the_quota(rig):
    robot, daemon = rig.pair("--lockstep", recordings_mb=0.1)
    (faults := daemon.state_dir / "faults").mkdir()
    for name, size in (
        ("20200101T000000Z-fault.mcap", 60_000),
        ("20200102T000000Z-fault.mcap", 60_000),
        ("mine", 10**6),
    ):
        (faults / name).write_bytes(bytes(size))
    daemon.client().load(scripted(misdeed="raise", at=8), start=True)
    until(lambda: "saved the last" in daemon.log.read_text())
    old, saved, mine = sorted(faults.iterdir())
    assert (old.name[:8], mine.name) == ("20200102", "mine")
    assert "ZeroDivisionError" in list(Recording(saved).frames())[-1].reason and robot.stopped()
    result = rig.json("kheperactl", "replay", saved)
    assert result["steps"] == 7 and "ZeroDivisionError" in result["failure"]


def test_a_zeroed_block_loses_only_the_chunks_that_it_touches(tmp_path, paced):
    data, whole = paced.read_bytes(), list(Recording(paced).frames())
    with paced.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    for start in range(0, len(data) - 4096, 512):
        (tmp_path / "b.mcap").write_bytes(data[:start] + bytes(4096) + data[start + 4096 :])
        spared = [c for c in chunks if not start - c.chunk_length < c.chunk_start_offset < start + 4096]
        kept = [
            f for f in whole if any(c.message_start_time <= int(f.time * 1e9) <= c.message_end_time for c in spared)
        ]
        frames = list((recording := Recording(tmp_path / "b.mcap")).frames())
        assert frames == kept and (frames == whole or recording.damage), start
        between = set(range(kept[0].tick, kept[-1].tick)) - {frame.tick for frame in kept}
        assert recording.gaps.lost == ([(min(between), max(between))] if between else [])
