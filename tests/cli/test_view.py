import http.client
import json
import signal
import subprocess
import urllib.parse

import pytest
from playwright.sync_api import expect

from kheperad.api import Source
from tests.rig import ROOT, browser, until

NAME = "=<img src=x onerror=\"document.title='hacked'\">'.bin"
COLOURS = """id => {
  const canvas = document.getElementById(id), image = canvas.getContext("2d").getImageData(0, 0, canvas.width, 999);
  return new Set(new Uint32Array(image.data.buffer)).size;
}"""
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def view(rig, daemon):
    process = rig.spawn("kheperactl", "--socket", daemon.socket, "view", "--json", stdout=subprocess.PIPE)
    return process, json.loads(process.stdout.readline())["url"]


@pytest.mark.realtime
@pytest.mark.system
def test_the_page_shows_the_robot_says_when_it_is_stale_and_stops_it(rig):
    robot, daemon = rig.pair("--camera", "paper", camera="paper")
    daemon.drive(robot, Source(NAME, (ROOT / "examples/vision.bin").read_bytes()))
    server, url = view(rig, daemon)
    expect.set_options(timeout=60_000)
    with browser() as chromium:
        page, requests, errors = chromium.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script("{ const now = Date.now; Date.now = () => now() + 60_000; }")  # another host's clock
        page.goto(url)
        expect(page.locator("#state")).to_have_text("running")
        expect(page.locator("#controller")).to_have_text(NAME)
        expect(page.locator("#brain-title")).to_contain_text("Spikes")
        expect(page.locator("#stale")).to_be_hidden()
        assert all(
            until(lambda id=id: page.evaluate(COLOURS, id) > 2) for id in ("ring", "path", "camera", "wheels", "brain")
        )
        daemon.ctl("load", ROOT / "examples/kv/avoid.net")
        expect(page.locator("#probes")).to_contain_text("probe 1,0: input")
        expect(page.locator("#brain-title")).to_have_text("Activations")

        page.get_by_role("button", name="STOP").click()
        expect(page.locator("#state")).to_have_text("idle")
        assert until(robot.stopped)

        robot.inject("unplug 600")
        expect(page.locator("#stale")).to_contain_text("The robot does not answer")
        expect(page.locator("#stale")).to_be_visible()
        robot.inject("plug")
        expect(page.locator("#stale")).to_be_hidden()
        daemon.process.kill()
        expect(page.locator("#stale")).to_contain_text("No daemon")
        page.keyboard.press("Escape")
        expect(page.locator("#outcome")).to_contain_text("NOT STOPPED")
        rig.daemon(robot, camera="paper")
        expect(page.locator("#stale")).to_be_hidden()
        server.terminate()
        expect(page.locator("#stale")).to_be_visible()
        assert page.title() == "kheperad" and not errors and all(request.startswith(url) for request in requests)
    assert server.wait() == 0


@pytest.mark.realtime
@pytest.mark.system
def test_stop_works_with_many_tabs_open_and_says_when_it_gets_no_answer(rig):
    robot, daemon = rig.pair()
    server, url = view(rig, daemon)
    expect.set_options(timeout=20_000)
    with browser() as chromium:
        window = chromium.new_context()  # its tabs share six connections
        for count in range(1, 8):
            (page := window.new_page()).goto(url)
            expect(page.locator("#state")).to_have_text("idle")
            if count >= 6:
                daemon.drive(robot)
                page.keyboard.press("Escape")
                until(robot.stopped, timeout_s=10)
        daemon.drive(robot)
        server.send_signal(signal.SIGSTOP)
        page.get_by_role("button", name="STOP").click()
        expect(page.locator("#outcome")).to_contain_text("NOT STOPPED")
        server.send_signal(signal.SIGCONT)
        expect(page.locator("#outcome")).to_be_empty()
        assert until(robot.stopped)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_other_pages_and_other_users_are_refused(rig, method):
    robot, daemon = rig.pair("--lockstep")
    daemon.drive(robot)
    url = urllib.parse.urlsplit(view(rig, daemon)[1])
    path, own = url.path + {"GET": "events", "POST": "stop"}[method], {"Origin": f"http://{url.netloc}"}

    def status(path, headers):
        connection = http.client.HTTPConnection(url.netloc)
        rig.stack.callback(connection.close)
        connection.request(method, path, headers=headers | (WEBSOCKET if method == "GET" else {}))
        return connection.getresponse().status

    rebound = f"elsewhere.test:{url.port}"
    for headers in (
        {"Origin": "http://elsewhere.test"},
        {"Origin": "null"},
        {"Host": rebound, "Origin": f"http://{rebound}"},
    ):
        assert status(path, headers) == 403
    assert (
        status(path.replace(url.path, "/guess/"), own) == 403 and status(path, {}) == {"GET": 101, "POST": 403}[method]
    )
    assert daemon.status().state == "running" and status(path, own) == {"GET": 101, "POST": 200}[method]
