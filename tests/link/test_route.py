import os
from pathlib import Path

import pytest

from kheperad.api.errors import KheperaError
from kheperad.host import paths
from kheperad.link.adapters import ROOT_VARIABLE, identity_of
from kheperad.link.ports import Port
from kheperad.link.route import Route
from tests.link.usb import Usb
from tests.rig import until


@pytest.fixture
def usb(tmp_path, monkeypatch):
    monkeypatch.setenv(ROOT_VARIABLE, str(tmp_path))
    return Usb(tmp_path)


@pytest.mark.parametrize("kind", ["ttyUSB", "ttyACM"])
@pytest.mark.parametrize("serial", [None, "the same on all clones"])
def test_an_adapter_is_never_mistaken_for_its_twin(usb, kind, serial):
    ours = usb.plug(f"{kind}0", "1-1", serial, "ours")
    usb.plug(f"{kind}1", "1-2", serial, "twin")
    identity = identity_of(str(ours))
    usb.unplug(f"{kind}0")
    assert identity.device() is None
    assert str(usb.plug(f"{kind}2", "1-3", serial, "ours")) == identity.device()
    usb.plug(f"{kind}3", "1-4", serial, "a third")
    assert identity.device() is None
    assert str(usb.plug(f"{kind}4", "1-1", serial, "in the old socket")) == identity.device()


@pytest.mark.parametrize("linked", [False, True])
def test_a_closed_pseudo_terminals_number_is_not_followed_to_its_next_owner(tmp_path, linked):
    ends = os.openpty()
    (link := tmp_path / "robot").symlink_to(device := os.ttyname(ends[1]))
    port = str(link) if linked else device
    route = Route.decode(Route.to_device(port, port, ends[1]).encode())
    os.close(route.reopen())
    # A later terminal of the same number differs from this one only in when it was made.
    until(lambda: Path(device).chmod(0o600) or Path(device).stat().st_ctime_ns != route.created_ns[1])
    assert route.reopen() is None and route.gone_for_good != linked
    for end in ends:
        os.close(end)


async def test_a_port_with_no_name_is_the_adapter_that_appears(monkeypatch):
    adapters, ends, port = {}, os.openpty(), Port(None, 38400, 2)
    monkeypatch.setattr(paths, "serial_ports", lambda: adapters)
    with pytest.raises(KheperaError, match="no USB serial adapter"):
        await port.borrow()
    adapters[os.ttyname(ends[1])] = True
    assert not await port.borrow() and port.name in adapters
    port.release()
    for end in ends:
        os.close(end)
