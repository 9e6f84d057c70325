"""`kheperactl host-files`: writes out the units, config, dashboards and examples that come with kheperad."""

import sysconfig
from pathlib import Path

import kheperad
from kheperad.api.errors import KheperaError

FOLDERS = ("conf", "examples", "systemd")
PLACEHOLDER = b"/opt/kheperad/bin"


def write_out(target: Path) -> list[Path]:
    """The units are made to start this very installation. No file is overwritten."""
    package = Path(kheperad.__file__).parent
    shipped = package / "share" if (package / "share").is_dir() else package.parent  # a wheel, or a checkout
    files = [file for name in FOLDERS for file in sorted((shipped / name).rglob("*")) if file.is_file()]
    copies = {target / file.relative_to(shipped): file for file in files if "__pycache__" not in file.parts}
    if taken := next((copy for copy in copies if copy.exists()), None):
        raise KheperaError(f"{taken}: already exists. Choose a new directory.")
    scripts = sysconfig.get_path("scripts").replace("%", "%%").encode()
    for copy, file in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        data = file.read_bytes()
        copy.write_bytes(data.replace(PLACEHOLDER, scripts) if file.suffix == ".service" else data)
    return list(copies)
