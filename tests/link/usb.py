"""A stand-in for /sys and /dev, laid out as Linux does for USB serial adapters."""

import shutil

from kheperad.link.adapters import ROOT_VARIABLE


class Usb:
    def __init__(self, root):
        self._root, self.environment = root, {ROOT_VARIABLE: str(root)}
        (root / "dev").mkdir()

    def plug(self, name, place, serial, target):
        usb = self._root / "sys/devices/usb1" / place
        (interface := usb / f"{place}:1.0").mkdir(parents=True, exist_ok=True)
        (interface / name).mkdir(exist_ok=True)
        (interface / "bInterfaceNumber").write_text("00\n")
        for attribute, value in {"idVendor": "0403", "idProduct": "6001", "serial": serial}.items():
            if value:
                (usb / attribute).write_text(f"{value}\n")
        (device := self._root / "dev" / name).symlink_to(target)
        (tty := self._root / "sys/class/tty" / name).mkdir(parents=True)
        (tty / "device").symlink_to(interface if "ACM" in name else interface / name)
        return device

    def unplug(self, name):
        shutil.rmtree(self._root / "sys/class/tty" / name)
        (self._root / "dev" / name).unlink()
