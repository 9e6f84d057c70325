import re
import socket

import pytest

from tests.rig import BIN, ROOT, system_program, until


def test_the_units_pass_verification(rig):
    for unit in (ROOT / "systemd").glob("*.service"):
        (rig.folder / unit.name).write_text(unit.read_text().replace("/opt/kheperad/bin", str(BIN)))
        instance = rig.folder / unit.name.replace("@", "@left")
        assert rig.run(system_program("systemd-analyze"), "verify", "--recursive-errors=no", instance).stderr == ""


def test_the_template_is_hardened_like_the_plain_unit_and_gives_each_robot_its_own_files():
    plain, template = ((ROOT / f"systemd/kheperad{at}.service").read_text().splitlines() for at in ("", "@"))
    own = [line for line in template[1:] if line not in plain]
    assert len(plain) == len(template[1:]) and len(own) == 4 and all("%i" in line for line in own)


@pytest.mark.realtime
def test_systemd_hears_of_readiness_health_and_the_end(rig):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{rig.folder}")
        systemd.settimeout(30)
        rig.env |= {"NOTIFY_SOCKET": f"@{rig.folder}", "WATCHDOG_USEC": "1000000"}
        daemon = rig.daemon("sim://")
        assert systemd.recv(999) == b"READY=1"
        until(lambda: re.fullmatch(rb"STATUS=idle.*\nWATCHDOG=1", systemd.recv(999)))
        daemon.process.terminate()
        until(lambda: systemd.recv(999) == b"STOPPING=1")
