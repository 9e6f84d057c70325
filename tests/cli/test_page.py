"""The page, in one real browser. test_view.py has its server."""

import signal

import msgspec
import pytest
from playwright.sync_api import expect

from kheperad.api import Source
from kheperad.client import read_source
from kheperad.recording.files import recording_to
from kheperad.robots.hardware import Hardware
from kheperad.rpc.messages import Frame, State
from kheperad.rpc.scene import Light, Pose, Scene
from tests.cli.test_view import view
from tests.rig import ROOT, browser, until

pytestmark = [pytest.mark.system, pytest.mark.realtime]

NAME = "=<img src=x onerror=\"document.title='hacked'\">'.bin"
PHONE = {"width": 320, "height": 568}
COLOURS = """id => {
  const canvas = document.getElementById(id), image = canvas.getContext("2d").getImageData(0, 0, canvas.width, 999);
  return new Set(new Uint32Array(image.data.buffer)).size;
}"""
NOTE_TEXT = """{
  const { fillText, reset } = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    reset() { this.canvas.texts = []; reset.call(this); },
    fillText(text, x, y, ...rest) {
      const high = parseFloat(this.font) * this.getTransform().a * this.canvas.clientWidth / this.canvas.width;
      this.canvas.texts.push({ text: `${text}`, x, y, wide: this.measureText(text).width, high });
      fillText.call(this, text, x, y, ...rest);
    },
  });
}"""


@pytest.fixture(scope="module")
def chromium():
    expect.set_options(timeout=30_000)
    with browser() as launched:
        yield launched


@pytest.fixture
def phone(chromium):
    with chromium.new_context(viewport=PHONE) as window:
        page, errors = window.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(NOTE_TEXT)
        yield page
        assert not errors and page.title() == "kheperad"


def texts(page, canvas):
    return page.evaluate("id => document.getElementById(id).texts", canvas)


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_it_loads_starts_and_stops_the_robot_and_nothing_old_looks_live(rig, phone):
    robot, daemon = rig.pair("--camera", "paper", camera="paper")
    server, url = view(rig, "--socket", daemon.socket)
    requests = []
    phone.on("request", lambda request: requests.append(request.url))
    phone.add_init_script("{ const now = Date.now; Date.now = () => now() + 60_000; }")  # another host's clock
    phone.goto(url)
    expect(phone.locator("#advice")).to_contain_text("load a controller")
    genome = {"name": NAME, "mimeType": "text/plain", "buffer": (ROOT / "examples/vision.bin").read_bytes()}
    phone.set_input_files("#file", genome)
    expect(phone.locator("#controller")).to_have_text(NAME)
    press(phone, "Start…")
    expect(phone.locator("#question")).to_contain_text("moves at once")
    assert daemon.status().state == "idle"
    press(phone, "Yes, drive")
    expect(phone.locator("#brain-title")).to_contain_text("Spikes")
    expect(phone.locator("#arena-note")).to_contain_text("true pose")
    for canvas in ("arena", "ring", "camera", "wheels", "brain"):
        until(lambda canvas=canvas: phone.evaluate(COLOURS, canvas) > 2)
    assert "n2 right forward" in [drawn["text"] for drawn in texts(phone, "brain")]
    assert min(drawn["high"] for canvas in ("wheels", "brain") for drawn in texts(phone, canvas)) >= 11
    assert phone.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert phone.locator("header").bounding_box()["height"] < 70
    daemon.client().load(read_source(ROOT / "examples/kv/avoid.net"))
    expect(phone.locator("#probes")).to_contain_text("probe 1,0: input")
    assert {"left", "right"} <= {drawn["text"] for drawn in texts(phone, "brain")}

    press(phone, "STOP")
    expect(phone.locator("#advice")).to_contain_text("press Start")
    assert robot.stopped()
    daemon.client().estop()
    press(phone, "Clear")
    expect(phone.locator("#state")).to_have_text("idle")

    robot.inject("unplug 600")
    expect(phone.locator("#stale")).to_contain_text("The robot does not answer")
    expect(phone.locator("#reason")).to_contain_text("no such device")
    robot.inject("plug")
    expect(phone.locator("#stale")).to_be_hidden()
    assert "no such device" not in phone.inner_text("#reason")
    daemon.process.kill()
    expect(phone.locator("#stale")).to_contain_text("No daemon")
    phone.locator("#brain-title").scroll_into_view_if_needed()
    phone.keyboard.press("Escape")
    expect(phone.locator("#outcome")).to_contain_text("NOT STOPPED")
    expect(phone.locator("#outcome")).to_be_in_viewport(ratio=1)
    rig.daemon(robot, camera="none")
    expect(phone.locator("#outcome")).to_be_empty()
    expect(phone.locator("#camera-note")).to_have_text("none")
    server.terminate()
    expect(phone.locator("#stale")).to_be_visible()
    assert server.wait() == 0 and all(request.startswith(url) for request in requests)


def test_stop_works_with_many_tabs_open_and_says_when_it_gets_no_answer(rig, phone):
    robot, daemon = rig.pair()
    server, url = view(rig, "--socket", daemon.socket)
    for _ in range(7):  # the tabs of a window share six connections
        (page := phone.context.new_page()).goto(url)
        expect(page.locator("#state")).to_have_text("idle")
    phone.goto(url)
    daemon.drive(robot, Source("braitenberg"))
    page.keyboard.press("Escape")
    until(robot.stopped, timeout_s=10)
    daemon.drive(robot)
    expect(page.locator("#state")).to_have_text("running")
    server.send_signal(signal.SIGSTOP)
    press(page, "STOP")
    expect(page.locator("#outcome")).to_contain_text("NOT STOPPED")
    server.send_signal(signal.SIGCONT)
    expect(page.locator("#outcome")).to_be_empty()
    assert until(robot.stopped)


def test_a_recording_plays_from_any_time_and_shows_only_what_was_fresh_then(rig, phone):
    """A Koala's infrared is last read in frame 2000, and another daemon takes over in frame 2500."""
    scene, spikes = Scene(3000, 3000, 300, lamps=(Light(900, 900, 500),)), {f"n{k}": [1] for k in range(60)}
    with recording_to(rig.folder / "r.mcap", Hardware("koala").described(0.1)) as recorder:
        for k in range(3000):
            sensors = {"proximity": (1000,) * 16} if k <= 2000 else {"pixels": (0, 255)} if k < 2500 else {}
            frame = Frame(k % 2500, 1.8e9 + k / 10, State.RUNNING, NAME, sensors=sensors, act_s=0.01)
            more = {"pose": Pose(k, 500, 0), "scene": None if k % 50 else scene, "telemetry": {"spikes": spikes}}
            recorder.add(msgspec.json.encode(msgspec.structs.replace(frame, **more)))
    fetched = []
    phone.on("request", lambda request: "stretch/" in request.url and fetched.append(request.url))
    phone.goto(view(rig, "r.mcap")[1])

    def seek(frame, clock):
        phone.locator("#slider").fill(str(frame))
        expect(phone.locator("#clock")).to_have_text(clock)

    expect(phone.locator("#clock")).to_have_text("00:00.0")
    expect(phone.locator("#stop")).to_be_hidden()
    seek(2000, "03:20.0")
    assert len(fetched) <= 5 and len(texts(phone, "brain")) == 60 and phone.evaluate(COLOURS, "arena") > 50
    labels = texts(phone, "ring")
    assert [label["text"] for label in labels] == ["1000"] * 16
    assert all(
        abs(a["x"] - b["x"]) >= a["wide"] or abs(a["y"] - b["y"]) >= a["high"]
        for a in labels
        for b in labels
        if a is not b
    )
    seek(2100, "03:30.0")
    assert phone.inner_text("#ring-note") == "not read for 10 s" and not phone.inner_text("#camera-note")
    assert "1000" not in [label["text"] for label in texts(phone, "ring")]
    seek(2500, "04:10.0")
    assert phone.inner_text("#camera-note") == "none"
    seek(2995, "04:59.5")
    press(phone, "Play")
    expect(phone.locator("#clock")).to_have_text("04:59.9")
