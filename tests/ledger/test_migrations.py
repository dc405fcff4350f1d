"""Migrations that are written in Python."""

import ast
from pathlib import Path

import pytest

from forebay.config.load import load
from forebay.ledger import open_ledger
from forebay.ledger.db import migrations, schema
from tests.harness.site import one_hook

SEAL_FORM_NAMES = """
async def migrate(connection, keys, config):
    for name in config.forms:
        await connection.execute("insert into sealed_name values ($1)", keys.seal(name.encode(), "test"))
"""
FAIL = """
async def migrate(connection, keys, config):
    await connection.execute("delete from sealed_name")
    raise RuntimeError("cannot convert")
"""


async def test_a_python_migration_runs_once_after_its_sql_and_in_the_same_transaction(site, api, tmp_path, monkeypatch):
    config, scripts = load(site.prepare(one_hook(api)).config), schema._scripts()
    monkeypatch.setattr(schema, "_scripts", lambda: scripts | {900: "create table sealed_name (sealed bytea)"})
    monkeypatch.setattr(migrations, "__path__", [*migrations.__path__, str(tmp_path)])
    (tmp_path / "900_seal.py").write_text(SEAL_FORM_NAMES)
    async with open_ledger(config, migrate=True), open_ledger(config, migrate=True) as ledger:
        (tmp_path / "901_fail.py").write_text(FAIL)
        with pytest.raises(RuntimeError, match="cannot convert"):
            async with open_ledger(config, migrate=True):
                pass
        rows = await ledger.shared.fetch("select sealed from sealed_name")
        assert [ledger.keys.unseal(row[0], "test") for row in rows] == [b"contact"]
        assert await ledger.shared.value("select max(version) from migration") == 900


def test_no_migration_uses_the_ledgers_queries_which_are_written_for_the_latest_schema():
    allowed = {"forebay.ledger.db.database", "forebay.ledger.db.encryption"}
    for file in Path(migrations.__file__).parent.glob("*.py"):
        imported = {node.module for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)}
        assert not {name for name in imported if name.startswith(("forebay.ledger", "forebay.spool"))} - allowed, file
