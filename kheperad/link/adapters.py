"""Tells USB serial adapters apart, so that one is found again under another name. Standard library only."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

ROOT_VARIABLE = "KHEPERA_DEVICE_ROOT"
"""Names a folder that stands in for `/`, with its own `sys` and `dev`."""


class Adapter(NamedTuple):
    device: str
    label: str
    """Vendor, product, serial number and interface. Cheap adapters have no serial number, or all the same one."""
    place: str
    """The USB socket that it is plugged into."""


def _attribute(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def adapters() -> list[Adapter]:
    root, found = Path(os.environ.get(ROOT_VARIABLE, "/")), []
    for link in root.glob("sys/class/tty/*/device"):
        tty = Path(os.path.realpath(link))
        for interface in (tty, tty.parent):  # cdc_acm links to the interface, and usb-serial to a folder in it
            if number := _attribute(interface / "bInterfaceNumber"):
                names = [_attribute(interface.parent / name) for name in ("idVendor", "idProduct", "serial")]
                device = str(root / "dev" / link.parent.name)
                found.append(Adapter(device, ":".join([*names, number]), interface.parent.name))
    return found


class Identity(NamedTuple):
    label: str
    place: str
    twins: list[str]
    """The places of other adapters with the same label. They lead to other robots."""

    def device(self) -> str | None:
        """What the adapter is called now, if it is plugged in and cannot be mistaken."""
        alike = [each for each in adapters() if each.label == self.label and each.place not in self.twins]
        matches = [each for each in alike if each.place == self.place] or alike
        return matches[0].device if len(matches) == 1 else None


def identity_of(path: str) -> Identity | None:
    """None for anything but a USB adapter."""
    present = adapters()
    for adapter in present:
        if os.path.realpath(adapter.device) == os.path.realpath(path):
            twins = [each.place for each in present if each.label == adapter.label and each.place != adapter.place]
            return Identity(adapter.label, adapter.place, twins)
    return None
