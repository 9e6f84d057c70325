import re
import socket

from tests.rig import BIN, ROOT, system_program, until


def test_the_units_pass_verification(rig):
    for unit in (ROOT / "systemd").glob("*.service"):
        (rig.folder / unit.name).write_text(unit.read_text().replace("/opt/kheperad/bin", str(BIN)))
        verified = rig.run(system_program("systemd-analyze"), "verify", "--recursive-errors=no", rig.folder / unit.name)
        assert verified.stderr == ""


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
