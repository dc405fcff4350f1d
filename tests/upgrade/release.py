"""The released versions, taken from the repository's history and run on this environment's Python."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from scripts.binary import build
from scripts.servers.files import CHECKOUT, LOCAL


@dataclass(frozen=True)
class Release:
    commit: str
    schema: str  # the number of its last migration

    def __str__(self):
        return self.schema

    @property
    def files(self):
        """The folder with its example configurations and its snapshot."""
        return Path(__file__).with_name("released") / self.schema

    def built(self):
        """A folder with the release's installer, units and executable, which is built once."""
        folder = LOCAL / "binary" / self.commit
        if not (folder / "dist/forebay").exists():
            folder.mkdir(parents=True, exist_ok=True)
            self._unpack(folder, "daemon", "systemd", "scripts/forebay.spec", "pyproject.toml")
            build(folder, folder / "dist")
        return folder

    def extract(self, folder):
        """Unpack the release into `folder`, and return its `forebay` program. A `python` beside that imports it."""
        self._unpack(folder, "daemon")
        source, python = shlex.quote(str(folder / "daemon")), shlex.quote(sys.executable)
        for name, arguments in {"python": "", "forebay": "-m forebay"}.items():
            (folder / name).write_text(f'#!/bin/sh\nPYTHONPATH={source} exec {python} {arguments} "$@"\n')
            (folder / name).chmod(0o755)
        return folder / "forebay"

    def _unpack(self, folder, *paths):
        archive = subprocess.check_output(["git", "archive", self.commit, *paths], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


FIRST, LATEST = RELEASES = Release("bb06893", "004"), Release("91fcaea", "015")


async def start(site, program, text=None, **settings):
    """Start an instance of a release. The site's later instances run the present code again."""
    site.program = program
    try:
        return await site.start(text, **settings)
    finally:
        site.program = None
