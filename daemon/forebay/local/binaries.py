"""Finds the PostgreSQL and RabbitMQ executables: the installed versions if there are any, or else conda-forge's."""

import asyncio
import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from forebay.local.process import ServerError, run

_CONDA_POSTGRES = ("postgresql==18.6",)
_CONDA_RABBITMQ = ("rabbitmq-server==4.2.5", "erlang==27.3.4")
_OLDEST_POSTGRES = 14


@dataclass(frozen=True)
class Binaries:
    folder: Path

    def __truediv__(self, program: str) -> Path:
        return self.folder / program

    @property
    def search_path(self) -> str:
        """A PATH with this folder first, so that conda-forge's RabbitMQ uses its own Erlang, not the system's."""
        return os.pathsep.join([str(self.folder), os.environ.get("PATH", os.defpath)])


def find_postgres() -> Binaries:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    complete = _containing([*_folder_on_path("postgres"), *debian], "postgres", "initdb", "pg_dump")
    return _choose("FOREBAY_POSTGRES", filter(_is_supported_postgres, complete), _CONDA_POSTGRES)


def find_rabbitmq() -> Binaries:
    # Try Debian's folder first, because the command on Debian's PATH is a wrapper that manages the system's broker.
    folders = [Path("/usr/lib/rabbitmq/bin"), *_folder_on_path("rabbitmq-server")]
    return _choose("FOREBAY_RABBITMQ", _containing(folders, "rabbitmq-server", "rabbitmqctl"), _CONDA_RABBITMQ)


def _choose(variable: str, installed: Iterable[Path], packages: tuple[str, ...]) -> Binaries:
    source = os.environ.get(variable, "")
    if source not in ("", "installed", "conda-forge"):
        raise ServerError(f"{variable} must be 'installed' or 'conda-forge', not {source!r}")
    if source != "conda-forge" and (folder := next(iter(installed), None)):
        return Binaries(folder)
    if source == "installed":
        raise ServerError(f"{variable}=installed, but no usable installation was found")
    return Binaries(conda_environment(packages) / "bin")


def _folder_on_path(program: str) -> list[Path]:
    found = shutil.which(program)
    return [Path(found).resolve().parent] if found else []


def _containing(folders: list[Path], *programs: str) -> list[Path]:
    return [folder for folder in folders if all((folder / program).exists() for program in programs)]


def _is_supported_postgres(folder: Path) -> bool:
    major = re.search(rb"\d+", run([folder / "postgres", "--version"]))
    return major is not None and int(major[0]) >= _OLDEST_POSTGRES


def conda_environment(packages: tuple[str, ...]) -> Path:
    """Return a folder in the user's cache that holds these conda-forge packages, installing them on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    prefix = cache / "forebay" / "-".join(packages).replace("==", "-")
    # The receipt records the install path. The programs contain absolute paths, so a moved folder is reinstalled.
    receipt = prefix / "installed-at"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not receipt.exists() or receipt.read_text() != str(prefix):
            shutil.rmtree(prefix, ignore_errors=True)
            # Use a new thread, because the caller's thread may already be running an event loop.
            with ThreadPoolExecutor() as thread:
                thread.submit(asyncio.run, _install(packages, prefix)).result()
            receipt.write_text(str(prefix))
    return prefix


async def _install(packages: tuple[str, ...], prefix: Path) -> None:
    names = ", ".join(packages)
    try:
        import rattler
    except ImportError:
        raise ServerError(f"fetching {names} needs Forebay's `local` extra: pip install 'PATH[local]'") from None
    print(f"Fetching {names} from conda-forge into {prefix.parent}", file=sys.stderr)
    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no base class.
        raise ServerError(f"cannot fetch {names} from conda-forge: {error}") from None
