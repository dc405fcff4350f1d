"""Installs the light package, `forebay-client`, into a new environment. This needs a package registry."""

import subprocess
import sys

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


def pip(programs, *arguments):
    return run(*PIP, "--python", programs / "python", *arguments, cwd=programs)
