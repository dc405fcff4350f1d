"""Row-level security can make a full outbox look empty, so it is reported."""

from yarl import URL

from forebay.config.outboxes import Outbox
from forebay.intake.outboxes.table import table_fault


async def test_hidden_rows_are_reported_and_move_once_a_policy_shows_them(site, app, monkeypatch):
    login = f"{site.name}_reader"
    await app.create_table()
    await app.insert(1, 2)
    await app.database.execute(f"""
        create role {login} login password 'secret';
        grant select, update, delete on forebay_outbox to {login};
        alter table forebay_outbox enable row level security;
    """)
    url = str(URL(app.url).with_user(login).with_password("secret"))
    await app.start_forebay(url)

    await site.until(lambda report: "row-level security" in (report["outboxes"]["app"]["fault"] or ""))
    monkeypatch.setenv("APP_DATABASE_URL", url)
    checks = (await site.cli("check", "--live", "--json", code=1)).json()["checks"]
    assert "row-level security" in next(each["detail"] for each in checks if each["name"] == "outbox app")
    for policies in (
        ["using (form = 'welcome')"],
        ["for select using (true)"],
        ["to pg_monitor using (true)"],
        ["as restrictive using (false)", "using (true)"],
    ):
        for n, policy in enumerate(policies):
            await app.database.execute(f"create policy p{n} on forebay_outbox {policy}")
        assert "create policy" in await table_fault(Outbox(url=url)), policies
        await app.database.execute("drop policy if exists p1 on forebay_outbox; drop policy p0 on forebay_outbox")
    assert await table_fault(Outbox(url=app.url)) is None  # the table's owner is exempt

    await app.database.execute(f"create policy forebay on forebay_outbox to {login} using (true)")
    await app.assert_delivered([1, 2])
    await site.until(lambda report: not report["outboxes"]["app"]["fault"])
    await site.cli("check", "--live")
