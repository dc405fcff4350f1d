"""How other commands find the servers that `serve --local` is running."""

import fcntl
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from forebay.model.errors import ForebayError

Tables = dict[str, dict[str, str]]  # The [database] and [broker] configuration sections for connecting to the servers.

_FOLDER = "forebay-data"
# This file is locked while the servers run. If it is unlocked, its contents are stale and are ignored.
_FILE = "addresses.json"


def data_folder(config_path: Path) -> Path:
    """Return the data folder: beside the configuration file if it exists there, or else in the working directory."""
    beside = config_path.with_name(_FOLDER)
    return (beside if beside.is_dir() else Path(_FOLDER)).absolute()


def running_servers(folder: Path) -> Tables | None:
    try:
        with (folder / _FILE).open() as file:
            return None if _try_lock(file, fcntl.LOCK_SH) else json.loads(file.read() or "null")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ForebayError(f"cannot read {error.filename}: {error.strerror}") from None


@contextmanager
def holding(folder: Path) -> Iterator[Callable[[Tables], None]]:
    """Lock the data folder against other daemons. Yields a function that writes the servers' URLs to the folder."""
    (folder / _FILE).touch(mode=0o600)
    with (folder / _FILE).open("r+") as file:
        if not _try_lock(file, fcntl.LOCK_EX):
            time.sleep(0.5)  # Try again, because a command that reads the file holds the lock briefly.
            if not _try_lock(file, fcntl.LOCK_EX):
                raise ForebayError(f"another `forebay serve --local` is using {folder}")
        file.truncate()
        yield lambda tables: print(json.dumps(tables), end="", file=file, flush=True)


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
