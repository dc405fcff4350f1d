"""The private servers keep to themselves and leave nothing behind."""

import subprocess
import sys
import time
from pathlib import Path

import asyncpg
import pytest

from forebay.local.base import is_listening
from forebay.local.process import Process
from scripts.servers import Postgres, ServerError, free_port
from scripts.servers.files import CHECKOUT

HOLD_POSTGRES = """
import pathlib, sys
from scripts.servers import Postgres
with Postgres(pathlib.Path(sys.argv[1])) as database:
    print(database.port, flush=True)
    sys.stdin.read()
"""


def test_a_reserved_port_is_not_given_out_again() -> None:
    port = free_port()
    assert free_port(preferred=port) != port


def test_a_server_that_fails_to_start_has_its_log_quoted(tmp_path: Path) -> None:
    process = Process("broken", ["sh", "-c", "echo no such setting; exit 3"], log=tmp_path / "log")
    with pytest.raises(ServerError, match=r"(?s)exited with 3.*no such setting"):
        process.wait_for_log("ready")


async def test_postgres_keeps_its_data_through_a_crash_and_wants_its_password(tmp_path: Path) -> None:
    with Postgres(tmp_path) as database:
        connection = await asyncpg.connect(database.url)
        await connection.execute("CREATE TABLE note AS SELECT 'survivor'::text")
        await connection.close()

        database.stop("immediate")
        database.start()

        assert b"survivor" in database.dump()
        with pytest.raises(asyncpg.InvalidPasswordError):
            await asyncpg.connect(database.url, password="wrong")


def test_a_server_ends_when_its_parent_is_killed(tmp_path: Path) -> None:
    command = [sys.executable, "-c", HOLD_POSTGRES, str(tmp_path)]
    with subprocess.Popen(command, cwd=CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout
        port = int(parent.stdout.readline())
        assert is_listening(port)
        parent.kill()

    deadline = time.monotonic() + 10
    while is_listening(port):
        assert time.monotonic() < deadline
        time.sleep(0.05)
