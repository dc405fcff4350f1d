"""The Python in docs/guides/outbox.md, run as written."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
from sqlalchemy import MetaData, create_engine
from sqlalchemy.orm import Session

from forebay.client import outbox
from tests.harness.outboxes import examples
from tests.harness.receiver import writes


async def test_a_task_and_a_submission_commit_or_roll_back_together(app, site, api):
    names, metadata = {}, MetaData()
    exec(*examples("python"), names)
    engine = create_engine(app.url.replace("postgresql:", "postgresql+psycopg:"))
    outbox.define_table(metadata)
    metadata.create_all(engine)

    for user_id, connection in enumerate([Session(engine), psycopg.connect(app.url)]):
        with connection:
            names["sign_up"](connection, 9, "undone@example.com")
            connection.rollback()
            names["sign_up"](connection, user_id, "ada@example.com")
            connection.commit()
    engine.dispose()
    order = {"total": Decimal("19.90"), "lines": [{"id": UUID(int=1)}]}
    await outbox.asubmit(app.database, "contact", order)
    await outbox.asubmit(app.database, "contact", {"n": "later"}, run_at=datetime.now(UTC) + timedelta(days=1))
    await app.start_forebay()

    report = await site.until(lambda report: report["destinations"]["hook"]["delivered"] == 3)
    assert [report["destinations"][name]["pending"] for name in ("hook", "prepare_account")] == [1, 2]
    assert sorted((call.json()["data"] for call in writes(api)), key=str) == [
        {"email": "ada@example.com", "user_id": 0},
        {"email": "ada@example.com", "user_id": 1},
        {"total": "19.90", "lines": [{"id": "00000000-0000-0000-0000-000000000001"}]},
    ]
