"""Notices changes to the application's code, for `forebay work --reload`."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib.util import cache_from_source

_POLL_S = 0.3


class Sources:
    """The Python files under a folder, except those in hidden folders and virtual environments."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._seen = self._modification_times()

    async def changes(self) -> AsyncIterator[str]:
        """Each time that files have been edited, added or removed, yield the relative path of one of them."""
        while True:
            await asyncio.sleep(_POLL_S)
            before, self._seen = self._seen, await asyncio.to_thread(self._modification_times)
            if changed := sorted({path for path, _ in before ^ self._seen}):
                for path in changed:
                    # Python would reuse the bytecode of a file that was edited twice in a second and kept its size.
                    with suppress(OSError):
                        os.unlink(cache_from_source(path))
                yield os.path.relpath(changed[0], self._folder)

    def _modification_times(self) -> set[tuple[str, int]]:
        found = set()
        for folder, subfolders, files in os.walk(self._folder):
            subfolders[:] = [name for name in subfolders if _holds_own_code(folder, name)]
            for name in files:
                if name.endswith(".py") and not name.startswith("."):
                    with suppress(OSError):  # an editor may replace the file meanwhile
                        found.add((path := os.path.join(folder, name), os.stat(path).st_mtime_ns))
        return found


def _holds_own_code(parent: str, name: str) -> bool:
    is_ignored = name.startswith(".") or name in ("__pycache__", "node_modules", "site-packages")
    return not is_ignored and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
