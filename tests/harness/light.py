"""Installs the light package, `forebay-client`, into a new environment. This needs a package registry."""

import subprocess
import sys

from forebay.local.binaries import conda_environment
from tests.harness.tools import ROOT

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, *others, source=ROOT / "client"):
    """Install `source` and other requirements into `folder`/venv. Returns the environment's `bin` folder."""
    venv = folder / "venv"
    if not venv.exists():
        run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip(venv / "bin", "install", "--no-compile", source, *others)
    return venv / "bin"


def install_on_new_python(folder, *others):
    """Like `install`, but with a Python that is recent enough for Django 6."""
    run(conda_environment(("python==3.14.8",)) / "bin/python", "-m", "venv", "--without-pip", folder / "venv")
    return install(folder, *others)


def pip(programs, *arguments):
    return run(*PIP, "--python", programs / "python", *arguments, cwd=programs)
