"""Against a real D-Bus of the test's own, on which the test plays logind."""

import os
import select
import subprocess

import pytest
from jeepney import HeaderFields, message_bus, new_method_return, new_signal
from jeepney.io.blocking import open_dbus_connection

from kheperad.daemon.safety.sleep import LOGIND
from tests.rig import system_program, until

BUS = """<busconfig><listen>unix:path={}/bus</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


@pytest.fixture
def logind(rig):
    (config := rig.folder / "bus.conf").write_text(BUS.format(rig.folder))
    bus = rig.spawn(system_program("dbus-daemon"), f"--config-file={config}", "--print-address", stdout=subprocess.PIPE)
    rig.env["DBUS_SYSTEM_BUS_ADDRESS"] = address = bus.stdout.readline().decode().strip()
    with open_dbus_connection(address, enable_fds=True) as connection:
        connection.send_and_get_reply(message_bus.RequestName(LOGIND.bus_name))
        yield connection


def grant_delay(logind):
    """Returns a descriptor that becomes readable once the daemon allows sleep."""
    while (call := logind.receive(timeout=10)).header.fields.get(HeaderFields.member) != "Inhibit":
        pass
    assert (call.body[0], call.body[3]) == ("sleep", "delay")
    ours, theirs = os.pipe()
    logind.send(new_method_return(call, "h", (theirs,)))
    os.close(theirs)
    return os.fdopen(ours, "rb")


@pytest.mark.realtime
def test_the_host_may_sleep_only_once_the_robot_has_stopped_and_that_each_time(rig, logind):
    robot, daemon = rig.pair("--lockstep")
    for _ in range(2):
        with grant_delay(logind) as delay:
            daemon.drive(robot)
            assert not select.select([delay], [], [], 0)[0]
            logind.send(new_signal(LOGIND, "PrepareForSleep", "b", (True,)))
            assert select.select([delay], [], [], 1)[0] and until(robot.stopped, timeout_s=0.1)
        logind.send(new_signal(LOGIND, "PrepareForSleep", "b", (False,)))
        assert "sleep" in daemon.reaches("fault").reason
