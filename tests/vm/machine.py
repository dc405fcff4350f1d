"""A Debian 12 machine with no network, emulated by qemu."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from forebay.local.process import run
from scripts.servers.files import LOCAL
from tests.harness.tools import tool

BUILD = Path(__file__).with_name("build-image.sh")


def image():
    """Built once for each version of the script."""
    folder = LOCAL / "vm" / hashlib.sha256(BUILD.read_bytes()).hexdigest()[:12]
    if not folder.exists():
        assert os.geteuid() == 0, "building the machine's disk needs root"
        tool("debootstrap")
        shutil.rmtree(draft := folder.with_name("draft"), ignore_errors=True)
        draft.mkdir(parents=True)
        run([BUILD, draft], timeout=900)
        draft.rename(folder)
    return folder


def boot(files, command, console, timeout):
    """Run `command` as root, with the folder `files` at /mnt, and power off. The disk's changes are thrown away."""
    built, second_disk = image(), files.with_suffix(".ext4")
    run([tool("mke2fs"), "-q", "-t", "ext4", "-d", files, second_disk, "2G"])
    kernel_options = (
        "root=/dev/vda rw console=ttyS0 quiet mitigations=off panic=-1 systemd.show_status=no "
        f'systemd.run="{command}" systemd.run_success_action=poweroff-force systemd.run_failure_action=poweroff-force'
    )
    qemu = [
        *(tool("qemu-system-x86_64"), "-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "3G"),
        *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{console}"),
        *("-kernel", built / "kernel", "-initrd", built / "initrd", "-append", kernel_options),
        *("-drive", f"file={built / 'disk'},format=raw,if=virtio,snapshot=on"),
        *("-drive", f"file={second_disk},format=raw,if=virtio,readonly=on"),
    ]
    try:
        subprocess.run(qemu, check=True, timeout=timeout)
    finally:
        second_disk.unlink()
        print(console.read_text(errors="replace"))
