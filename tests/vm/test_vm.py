"""The installer and the units under a real systemd. The checks are in guest.py, which runs inside the machine."""

import re
import shutil
from pathlib import Path

import pytest

from scripts.binary import environment
from tests.harness.tools import ROOT, binary
from tests.upgrade.release import LATEST
from tests.vm.guest import STEPS
from tests.vm.machine import boot

# The first run also builds the disk.
pytestmark = [pytest.mark.system, pytest.mark.vm, pytest.mark.timeout(2400)]


def test_a_fresh_machine_installs_serves_reloads_restarts_and_upgrades(tmp_path):
    files, console = tmp_path / "files", tmp_path / "console.log"
    shutil.copytree(ROOT / "systemd", files / "new/systemd")
    shutil.copytree(binary().parent, files / "new/dist")
    shutil.copytree(ROOT / "daemon", files / "new/daemon")
    shutil.copytree(LATEST.built(), files / "released")
    shutil.copytree(environment(), files / "python", symlinks=True)  # for the worker
    shutil.copy(Path(__file__).with_name("guest.py"), files)

    boot(files, "/usr/bin/python3 -u /mnt/guest.py", console, timeout=1200)

    shutil.rmtree(files)
    assert re.findall(r"PASSED (\w+)", console.read_text(errors="replace")) == [step.__name__ for step in STEPS]
