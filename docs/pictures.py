"""Makes view.png, view.gif and the pictures in tutorial/. Run `make pictures`; it needs chromium."""

import io
import json
import shutil
import subprocess

from PIL import Image

from tests.rig import ROOT, Rig, browser
from tests.test_docs import TUTORIAL, follow

WINDOW = {"width": 900, "height": 700}
PICTURES, TICKS_APART, LEAD_TICKS = 70, 3, 90


def live_page():
    with Rig() as rig, browser() as chromium:
        daemon = rig.daemon("sim://?seed=2", camera="paper")
        server = rig.spawn("kheperactl", "--socket", daemon.socket, "view", "--json", stdout=subprocess.PIPE)
        page = chromium.new_page(viewport=WINDOW)
        page.goto(json.loads(server.stdout.readline())["url"])
        page.set_input_files("#file", ROOT / "examples/vision.bin")
        page.click("#arm")
        page.click("#start")
        daemon.ticks_pass(LEAD_TICKS)
        bottom = page.locator("section.wide").first.bounding_box()["y"]
        pictures, first = [], daemon.status().tick
        while (ticks := daemon.status().tick - first) < PICTURES * TICKS_APART:
            pictures.append(page.screenshot(clip={"x": 0, "y": 0, "width": WINDOW["width"], "height": bottom}))
            daemon.ticks_pass(TICKS_APART - (daemon.status().tick - first) % TICKS_APART)
        page.screenshot(path=ROOT / "docs/view.png", full_page=True)
    images = [Image.open(io.BytesIO(picture)).convert("RGB") for picture in pictures]
    palette = images[-1].quantize(48, Image.Quantize.FASTOCTREE)
    still, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    twice_as_fast_ms = 50 * ticks / len(images)
    still.save(ROOT / "docs/view.gif", save_all=True, append_images=rest, duration=twice_as_fast_ms, loop=0)


def tutorial():
    folder = ROOT / "docs/tutorial"
    with Rig() as rig, browser() as chromium:
        follow(rig, TUTORIAL)
        for plot in rig.folder.glob("*.png"):
            shutil.copy(plot, folder)
        server = rig.spawn("kheperactl", "view", "--json", stdout=subprocess.PIPE)
        page = chromium.new_page(viewport=WINDOW)
        url = json.loads(server.stdout.readline())["url"]
        for controller, picture in (("runs/follow/best.bin", "following.png"), ("braitenberg", "driving.png")):
            page.goto(url)
            rig.run("kheperactl", "load", controller, "--start")
            rig.run("kheperactl", "watch", "--ticks", "200")
            bottom = page.locator("section.wide").first.bounding_box()["y"]
            page.screenshot(path=folder / picture, clip={"x": 0, "y": 0, "width": WINDOW["width"], "height": bottom})


if __name__ == "__main__":
    live_page()
    tutorial()
