import os
import pty

from kheperad.api import Source
from tests.rig import ROOT, until


def test_on_a_terminal_it_is_a_dashboard_in_which_a_name_stays_text(rig):
    robot, daemon = rig.pair("--lockstep")
    daemon.drive(robot, Source("[red]\x1b[2Jx", (ROOT / "examples/kv/avoid.net").read_bytes()))
    screen, terminal = pty.openpty()
    for end in (screen, terminal):
        rig.stack.callback(os.close, end)
    rig.spawn("kheperactl", "--socket", daemon.socket, "watch", stdout=terminal, env=rig.env | {"TERM": "xterm"})
    shown = bytearray()
    until(lambda: shown.extend(os.read(screen, 4096)) or b"probe 1,0" in shown)
    assert rb"[red]\x1b[2Jx" in shown and b"commanded" in shown and b"\x1b[2J" not in shown
