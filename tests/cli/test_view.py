"""The page's server. test_page.py has the page."""

import http.client
import json
import math
import os
import subprocess
import urllib.parse

import pytest

from kheperad.api import Source
from tests.rig import ROOT, until

WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}
NOBODY = 65534
NET = (ROOT / "examples/kv/avoid.net").read_bytes()


def view(rig, *words):
    process = rig.spawn("kheperactl", "view", *words, "--json", stdout=subprocess.PIPE)
    return process, json.loads(process.stdout.readline())["url"]


class Visitor:
    def __init__(self, rig, *words):
        self._rig, self.url = rig, urllib.parse.urlsplit(view(rig, *words)[1])
        self.own = {"Origin": f"http://{self.url.netloc}"}

    def ask(self, path, body=None, method="POST", headers=None, user=None):
        connection, me = http.client.HTTPConnection(self.url.netloc), os.geteuid()
        self._rig.stack.callback(connection.close)
        os.seteuid(user or me)
        try:
            connection.connect()
        finally:
            os.seteuid(me)
        path = path if path.startswith("/") else self.url.path + path
        connection.request(method, path, body, self.own if headers is None else headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def armed(self):
        return f"start?ticket={json.loads(self.ask('arm')[1])['ticket']}"


@pytest.fixture
def visited(rig):
    robot, daemon = rig.pair("--lockstep", stall_s=0)
    return robot, daemon, Visitor(rig, "--socket", daemon.socket)


def test_other_pages_and_those_without_the_address_are_refused(visited):
    robot, daemon, page = visited
    daemon.drive(robot)
    rebound = f"elsewhere.test:{page.url.port}"
    strangers = (
        {"Origin": "http://elsewhere.test"},
        {"Origin": "null"},
        {"Host": rebound, "Origin": f"http://{rebound}"},
    )
    for path in ("events", "stop", "load", "arm", "start", "clear"):
        method, usual = ("GET", WEBSOCKET) if path == "events" else ("POST", {})
        assert {page.ask(path, None, method, usual | headers)[0] for headers in strangers} == {403}
        assert page.ask(f"/guess/{path}", None, method, usual | page.own)[0] == 403
        assert page.ask(path, None, method, usual)[0] == (101 if path == "events" else 403)
    assert daemon.status().state == "running" and page.ask("stop")[0] == 200 and robot.stopped()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_who_has_the_address_can_only_stop(visited):
    robot, daemon, page = visited
    assert page.ask("load?name=a.net", NET)[0] == 200
    for path in ("arm", page.armed(), "load?name=b.net", "clear?state=idle"):
        assert page.ask(path, NET, user=NOBODY)[0] == 403
    daemon.drive(robot)
    assert page.ask("stop", user=NOBODY)[0] == 200 and robot.stopped()


def test_only_a_second_step_starts_the_robot_and_a_stop_between_the_two_holds(visited):
    robot, daemon, page = visited
    assert "the file is empty" in page.ask("load?name=braitenberg", b"")[1]
    assert page.ask("load?name=a.net", NET)[0] == 200 and page.ask("start")[0] == 409
    for meanwhile, cause in (
        (daemon.client().stop, "an operator stopped"),
        (lambda: page.ask("stop"), "lapsed"),
        (lambda: daemon.client().load(Source("b.net", NET)), "another controller"),
    ):
        start = page.armed()
        meanwhile()
        assert cause in page.ask(start)[1]
    assert not any(any(exchange["motors"]) for exchange in robot.exchanges)
    assert page.ask(start := page.armed())[0] == 200 and until(robot.moving)
    assert "STOP first" in page.ask("load?name=c.net", NET)[1] and daemon.status().controller == "b.net"
    daemon.client().estop()
    assert page.ask("clear?state=fault")[0] == 409 and page.ask("clear?state=estopped")[0] == 200
    assert page.ask(start)[0] == 409 and daemon.status().state == "idle"


def test_a_recording_is_served_in_stretches_with_no_way_to_drive(rig):
    page = Visitor(rig, ROOT / "tests/released/0.1.0/drive.mcap")
    assert json.loads(page.ask("recording", method="GET")[1])["count"] == 30
    stretch = json.loads(page.ask("stretch/0", method="GET")[1])
    assert len(stretch["frames"]) == 30 and stretch["robots"][0]["model"] == "khepera"
    assert page.ask("stretch/1", method="GET")[0] == 404 and page.ask("arm")[0] == 403
    assert "not a recording" in rig.run("kheperactl", "view", ROOT / "README.md", ok=False).stderr


@pytest.mark.parametrize("model", ["khepera", "thymio", "mazebot"])
def test_frames_have_the_true_pose_and_every_new_scene(rig, model):
    robot, daemon = rig.pair("--lockstep", f"--model={model}", "--arena=light", model=model)
    frames = daemon.client().watch()
    first = next(frame for frame in frames if frame.scene)
    robot.inject("scene 7")
    last = next(frame for frame in frames if frame.scene and frame.scene != first.scene)
    assert first.scene.lamps and last.scene.lamps != first.scene.lamps and last.pose != first.pose
    daemon.ticks_pass(2)
    logged = [exchange["pose"] for exchange in robot.exchanges]
    for pose in (first.pose, last.pose):
        assert pytest.approx([pose.x_mm, pose.y_mm, math.degrees(pose.heading_rad)], abs=0.01) in logged
