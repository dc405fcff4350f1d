"""The commands `import` and `export`."""

import asyncio
import csv
import io
import json
import re
from datetime import UTC, datetime

import openpyxl
import pytest

from forebay.config.load import load
from forebay.intake.batches import item_entry
from forebay.ledger.submissions.store import Submissions
from forebay.model.batches import Intake
from forebay.model.submissions import Ending
from tests.harness.front import JSON, form
from tests.harness.site import FOREBAY, forebay
from tests.harness.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = f"""
{form("contact", 'required = "email"')}
{form("exported")}
{form("there")}
{form("back")}
[forms.orders]
destinations = ["hook", "orders"]
public = false
[destinations.orders]
integration = "slow"
path = "/orders/{{{{ data.order }}}}"
when = "data.kind != 'test' and 10 / (data.n | int(1)) > 0"
[forms.fair]
destinations = ["hook", "crm"]
public = false
[integrations.slow]
type = "http"
base_url = "{{other}}"
rate = ["1/s", "100/d"]
[destinations.crm]
integration = "slow"
body = {{ name = "{{{{ data.first_name }}}}" }}
max_age = "1d"
[limits]
batch_items = 50
"""


def leads(folder, tag, count, *more):
    path = folder / "leads.csv"
    path.write_text("\n".join(["Email,First Name", *(f"{tag}{n}@example.com,Ada" for n in range(count)), *more]))
    return path


async def test_good_rows_go_in_once_and_bad_ones_are_listed_by_line(front, tmp_path):
    path = leads(tmp_path, "twice", 120, ",No address", "a,b,c", "twice0@example.com,Ada")
    first = await front.site.cli("import", path, "--form", "contact", "--wait", code=1)
    arrived = len(front.calls_with("twice"))
    path.write_text(path.read_text().replace("First Name", "FIRST NAME"))
    second = (await front.site.cli("import", path, "--form", "contact", "--json", code=1)).json()

    encoding, outcome = first.out.split("\n", 1)
    assert encoding.startswith("The file was read as ")
    assert outcome == "Imported 120 rows; 1 already there, 2 rejected.\nhook: 120 delivered\n"
    assert "line 122: email is required." in first.err
    assert (second["received"], second["duplicates"], [each["line"] for each in second["errors"]]) == (
        0,
        121,
        [122, 123],
    )
    assert arrived == await front.arrivals("twice") == 120


async def test_an_interrupted_import_is_finished_by_running_it_again(front, tmp_path):
    async def is_half_done():
        return (await front.site.status())["submissions"] == before + 100

    arguments = ("import", leads(tmp_path, "cut", 200), "--form", "contact", "--id-column", "email")
    before, ledger = (await front.site.status())["submissions"], await front.site.ledger()
    config, row = load(front.instance.config), {"email": "cut100@example.com", "First Name": "Ada"}
    blocker = item_entry("contact", config.forms["contact"], config.limits, {"id": row["email"], "data": row})
    # The third batch waits for this row's key, so the import is sure to be cut off there.
    async with front.open_transaction() as transaction:
        await Submissions(ledger).store_again(
            transaction,
            "contact",
            [blocker],
            Ending(),
            source="a test",
            intake=Intake(),
            settled_before=datetime.now(UTC),
        )
        process = await asyncio.create_subprocess_exec(FOREBAY, *arguments, "--config", front.instance.config)
        await eventually(is_half_done)
        process.kill()
        await process.wait()
    report = (await front.site.cli(*arguments, "--json")).json()

    assert 100 < report["duplicates"] == 200 - report["received"] <= 150
    assert await front.arrivals("cut") == 200


async def test_a_workbook_goes_only_to_the_destinations_picked(front, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Email", "First Name"], ["picked@example.com", "Ada"]):
        book.active.append(row)
    book.save(path := tmp_path / "leads.xlsx")
    await front.site.cli("import", path, "--form", "fair", "--only", "crm", "--wait")
    assert [call.json() for call in front.other.calls] == [{"name": "Ada"}]
    assert await front.arrivals("picked") == 0


async def test_a_dry_run_shows_columns_requests_and_duration_and_stores_nothing(front, tmp_path):
    arguments = ("import", leads(tmp_path, "dry", 200), "--form", "fair", "--dry-run")
    before = (await front.site.status())["submissions"]
    text, report = (await front.site.cli(*arguments)).out, (await front.site.cli(*arguments, "--json")).json()

    assert (report["columns"], report["rows"]) == (["Email", "first_name"], 200)
    assert json.loads(report["destinations"]["crm"]["example"]["body"]) == {"name": "Ada"}
    assert "hook: 200 deliveries, with no quota" in text
    assert "crm: 200 deliveries, taking at least 2d at its quota.\nThat exceeds its max_age of 1d" in text
    assert (await front.site.status())["submissions"] == before


async def test_a_dry_run_lists_each_row_that_would_break(front, tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("order,kind,n\n1,real,1\n,real,2\n,test,3\n4,real,0\n5,real,\n")
    arguments = ("import", path, "--form", "orders", "--dry-run")
    ran, report = await front.site.cli(*arguments, code=1), (await front.site.cli(*arguments, "--json", code=1)).json()

    assert ran.err.splitlines() == [
        "line 3: It would break at orders: path: a value is missing or empty.",
        "line 5: It would break at orders: when: the template raised ZeroDivisionError.",
    ]
    assert "2 rows would break" in ran.out
    assert (report["rows"], report["broken"], report["rejected"], len(report["errors"])) == (5, 2, 0, 2)
    assert {name: each["deliveries"] for name, each in report["destinations"].items()} == {"hook": 5, "orders": 2}


@pytest.mark.parametrize(
    ("rows", "options", "code", "message"),
    [
        (0, [], 1, "has no rows"),
        (1, ["--only", "crm"], 2, "expected one of: hook"),
        (1, ["--encoding", "hex"], 2, "cp1250"),
    ],
)
async def test_mistakes_are_named(front, tmp_path, rows, options, code, message):
    ran = await front.site.cli("import", leads(tmp_path, "x", rows), "--form", "contact", *options, code=code)
    assert message in ran.err


async def test_export_is_exact_as_json_lines_and_inert_as_csv(front, tmp_path):
    bodies = ['{"id":"=1+1","名":"Zoë","n":-1.50}', '{"@cmd":" +A1","tags":["a","b"],"n":"x;=B1\\n\\"y\\""}']
    ids = [(await front.post(body, JSON, form="exported"))["id"] for body in bodies]
    spam = await front.post({"a": "1", "_gotcha": "x"}, form="exported")
    export = ("export", "--form", "exported")
    await front.site.cli(*export, "--output", tmp_path / "out.jsonl")
    table = (await front.site.cli(*export)).out

    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [line.partition('"data":')[2][:-1] for line in lines] == bodies
    assert (tmp_path / "out.jsonl").stat().st_mode & 0o077 == 0
    assert table.startswith("\ufeff")
    assert [[row[0], *row[3:]] for row in csv.reader(io.StringIO(table[1:]))] == [
        ["id", "data.id", "名", "n", "'@cmd", "tags"],
        [ids[0], "'=1+1", "Zoë", "-1.50", "", ""],
        [ids[1], "", "", 'x;=B1\n"y"', "' +A1", "a, b"],
    ]
    assert (await front.site.cli(*export, "--quarantined", "--format", "jsonl")).json()["id"] == spam["id"]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
async def test_an_export_comes_back_unchanged(front, tmp_path, kind):
    sent = [
        {"phone": "+44 20 7946 0000", "handle": "@ada", "id": "7", "data.id": "'=1", "=sum": '="5"', "n": "-1.5"},
        {"note": " two\r\nlines ", "quote": "'tis", "mobile": "p:+15550100", "wide  name": "\ttab"},
        {"note": "Total"},
    ]
    page = {"Referer": "https://example.com/"}
    ids = [(await front.post(json.dumps(each), JSON | page, form="there"))["id"] for each in sent]
    path, chosen = tmp_path / f"out.{kind}", [word for each in ids for word in ("--id", each)]
    await front.site.cli("export", *chosen, "--format", kind, "--output", path)

    [batch] = (await front.site.cli("import", path, "--form", "back", "--json")).json()["batch_ids"]

    lines = (await front.site.cli("export", "--batch", batch, "--format", "jsonl")).out.splitlines()
    assert [json.loads(line)["data"] for line in lines] == sent


async def test_a_windows_survey_export_delivers_only_its_responses(front, tmp_path):
    lines = [
        "EndDate,UserLanguage,Q1,Email",
        "End Date,User Language,What is your name?,Where can we reach you?",
        ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("endDate", "userLanguage", "QID1", "QID2")),
        "2027-02-01 08:00:00,EN,Zoë Peña,zoe@example.com",
        "2027-02-01 09:30:00,EN,Mary Smith,mary@example.com",
    ]
    (path := tmp_path / "survey.csv").write_bytes("\r\n".join(lines).encode("cp1252"))

    ran = await front.site.cli("import", path, "--form", "contact", "--wait", code=1)

    assert re.search("read as (Windows-1252|ISO-8859-1); if '.*Zoë Peña", ran.out)  # they agree on these letters
    assert [line.partition(":")[0] for line in ran.err.splitlines()] == ["line 2", "line 3"]
    assert sorted(call.json()["data"]["Q1"] for call in front.api.calls if b"Q1" in call.body) == [
        "Mary Smith",
        "Zoë Peña",
    ]


async def test_a_dry_run_needs_no_server_after_init(tmp_path):
    (tmp_path / "leads.csv").write_text("name,email\nAda,ada@example.com\n")
    assert (await forebay("init", cwd=tmp_path)).code == 0

    ran = await forebay("import", "leads.csv", "--form", "contact", "--dry-run", cwd=tmp_path)

    assert (ran.code, "Would import 1 row" in ran.out) == (0, True), ran.err
