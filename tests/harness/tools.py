"""Programs that the longer tests need."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]

_DEBIAN_PACKAGES = {
    "promtool": "prometheus",
    "systemd-analyze": "systemd",
    "git": "git",
    "debootstrap": "debootstrap",
    "mke2fs": "e2fsprogs",
    "qemu-system-x86_64": "qemu-system-x86",
}


def tool(name):
    path = shutil.which(name)
    assert path, f"this test needs {name} on PATH; on Debian it is in the package {_DEBIAN_PACKAGES[name]}"
    return path


def binary():
    path = ROOT / "dist/forebay"
    assert path.exists(), "this test needs dist/forebay; run `make binary`"
    return path
