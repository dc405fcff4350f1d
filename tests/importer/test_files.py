"""Files as people really save them give the same rows as a clean one, or a message that names the cause."""

import gzip
import io
import itertools
import json
import re
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest

from forebay.config.limits import Limits
from forebay.importer.items import items_of, read_rows
from forebay.importer.rows import BadRow, Reading
from forebay.model.errors import ForebayError
from forebay.model.spelling import Names

CLEAN = (
    "email,first_name,zip,phone\n"
    "zoe@example.com,Zoë Peña,00501,+44 20 7946 0958\n"
    "li@example.com,François,10115,030 1234\n"
)
HEADER, *CELLS = (line.split(",") for line in CLEAN.splitlines())
ROWS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]


def read(content, name="leads.csv", id_column=None, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    reading = Reading(Names(["email", "first_name"]), **options)
    return list(items_of(read_rows(file, Path(name), reading, Limits()), id_column))


def data(*arguments, **options):
    return [each if isinstance(each, BadRow) else each[1].data for each in read(*arguments, **options)]


def workbook(*sheets, formats=()):
    book, file = openpyxl.Workbook(write_only=False), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet(f"Leads {len(book.sheetnames)}")
        for row in rows:
            sheet.append(row)
    for cell, number_format in zip(sheet[sheet.max_row], formats, strict=False):
        cell.number_format = number_format
    book.save(file)
    return file.getvalue()


SAME = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n"),
    "marked.csv": CLEAN.replace("00501", '="00501"').replace("+44", "'+44"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons.csv": CLEAN.replace(",", ";"),
    "hint.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces.csv": CLEAN.replace(",", " , "),
    "title.csv": "Leads, spring fair\nExported by,ada@example.com\n,,,\n" + CLEAN,
    "blank-rows.csv": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing.csv": CLEAN.replace("\n", ",,\n"),
    "margin.csv": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "header-case.csv": CLEAN.replace("email,first_name", "E-Mail,First Name"),
    "joined.csv": CLEAN.replace("0958\n", "0958\n\ufeffemail,first_name,zip,phone\n"),
    "book.xlsx": workbook([["Leads"], [], HEADER, CELLS[0], [], ["li@example.com", "François", 10115, "030 1234"]]),
    "notes.xlsx": workbook([["Notes"], ["Ask Ada about the fair."]], [HEADER, *CELLS]),
    "list.json": json.dumps(ROWS, indent=2).encode("utf-16"),
    "list.jsonl": json.dumps(ROWS, indent=2),
    "list.txt": json.dumps(ROWS),
    "wrapped.json": json.dumps({"count": 2, "tags": ["a"], "results": ROWS, "next": None}),
    "batch.json": json.dumps({"items": [{"data": row} for row in ROWS]}),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "lines.json": "\n".join(json.dumps(dict(reversed(row.items()))) for row in ROWS),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_rows_with_the_same_ids(name):
    assert data(SAME[name], name) == ROWS
    assert [item.id for _, item in read(SAME[name], name)] == [item.id for _, item in read(CLEAN)]


def test_a_stated_encoding_and_header_line_are_obeyed():
    content = "a,b\n2026,2027\nŁukasz,Żółć\n".encode("cp1250")
    assert data(content, encoding="cp1250", header_line=2) == [{"2026": "Łukasz", "2027": "Żółć"}]


def test_one_column_and_text_that_holds_other_delimiters():
    assert data("name\nAda; Countess\nLi\n") == [{"name": "Ada; Countess"}, {"name": "Li"}]
    assert data("name;price\nAda;1,50\nLi;2,75\n")[0] == {"name": "Ada", "price": "1,50"}


def test_units_and_totals_are_not_leads():
    rows = data("company,amount\n,$\nTotal Energies,5\nTotal,5.00\n")
    assert [each.line if isinstance(each, BadRow) else each["company"] for each in rows] == [2, "Total Energies", 4]


def test_a_cell_that_reads_like_a_header_is_data():
    assert len(data("id,channel\n1,email\n2,phone\n")) == 2


def test_bad_rows_are_listed_by_line_and_the_rest_is_read():
    content = (
        b'email,note\na@x.co,"two\nlines"\nb@x.co,one,too many\nc@x.co,"a"b\nTotal: 3\nd@x.co,\ne@x.co,"open\nf@x.co,'
    )
    rows = read(content)
    assert [(each[0], isinstance(each, BadRow)) for each in rows] == [
        *((2, False), (4, True), (5, True), (6, True), (7, False), (8, True))
    ]
    assert "up to line 9" in rows[-1].error


@pytest.mark.parametrize(
    ("name", "content", "bad_line"),
    [
        ("a.jsonl", '{"a": 1}\n{"a": \n{"a": 1.10}', 2),
        ("a.jsonl", '{"a": 1}\n\n{"a": "\\ud800"}\n{"a": 1.10}', 3),
        ("a.json", '[\n{"a": 1},\n5,\n{"a": 1.10}]', 3),
        ("a.json", '[{"a": 1},\n{"a": 1.10},\n{"a"', 2),
    ],
)
def test_bad_json_rows(name, content, bad_line):
    rows = data(content, name)
    assert [each.line for each in rows if isinstance(each, BadRow)] == [bad_line]
    assert [repr(each["a"]) for each in rows if isinstance(each, dict)] == ["1", "1.10"]


def test_a_workbooks_numbers_are_read_as_they_are_shown():
    cells = {
        "00501": (501, "00000"),
        "(212) 555-0100": (2125550100, r"[<=9999999]###\-####;\(###\)\ ###\-####"),
        "+447911123456": (447911123456, r"\+0"),
        "447911123456": (447911123456.0, "General"),
        "0.3": (0.1 + 0.2, "General"),
        "1234": (1234, "#,##0.00"),
        "1234.57": (1234.5678, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_)'),
        "15%": (0.15, "0%"),
        "-12.5%": (-0.125, "0.0%"),
        "33.33": (100 / 3, "0.00"),
        "2.50 kg": (2.5, '0.00" kg"'),
        "3": (2.5, "0"),
        "C-0042": (42, '"C-"0000'),
        "012.345.678-90": (1234567890, r"000\.000\.000\-00"),
        "4915112345678": (4915112345678, "0.00E+00"),
        "13:30": (time(13, 30), "h:mm AM/PM"),
        "26:05": (timedelta(hours=26, minutes=5), "[h]:mm"),
        "2027-01-30T09:15:00": (datetime.fromisoformat("2027-01-30T09:15"), "m/d/yy h:mm"),
        "2027-01-29": (datetime.fromisoformat("2027-01-29T09:15"), "d mmm yyyy"),
        "two\nlines": ("two_x000D_\nlines", "General"),
        "2027-01-31": (datetime.fromisoformat("2027-01-31"), "dd/mm/yyyy"),
        "true": (True, "General"),
    }
    values, formats = zip(*cells.values(), strict=True)
    [row] = data(workbook([[f"c{n}" for n in range(len(cells))], values], formats=formats), "a.xlsx")
    assert list(row.values()) == list(cells)


def test_ids_come_from_the_named_column():
    assert [item.id for _, item in read(CLEAN, id_column="ZIP")] == ["00501", "10115"]
    assert read(CLEAN.replace("10115", ""), id_column="zip")[1] == BadRow(3, "It has no zip.")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (CLEAN.partition("\n")[2], {}, "--header-line"),
        (CLEAN, {"id_column": "id"}, 'no column "id"'),
        ("Ada,Lee,\nBo,Chen,bo@example.com\nCy,Dunn,cy@example.com\n", {}, "No header was found"),
        ("Ada,Lee,n/a\nBo,Chen,bo@example.com\n", {}, "No header was found"),
        ("Ada,Lee\nBo,Chen\n", {}, "No header was found"),
        ("Dear Ada,\n\nThe list follows, in 2027.\nWrite to\nbo@example.com\nYours\nBo\n", {}, "No header was found"),
        ("2027-01-02 started\n2027-01-02 stopped\n", {}, "No header was found"),
        ('<head><META charset="utf-8"></head><table>\n<tr><th>Email</th></tr>\n</table>', {}, "is HTML"),
        ("<table>\n<tr><th>Email</th></tr>\n</table>".encode("utf-16"), {}, "is HTML"),
        ('<?xml version="1.0"?>\n<Workbook>\n<Row/>\n</Workbook>', {}, "is XML"),
        ("BEGIN:VCARD\nFN:Ada\nEND:VCARD\n", {}, "is vCard"),
        ("{\\rtf1 email}", {}, "is RTF"),
        (b"%PDF-1.7\n%\xe2\xe3\nemail\n", {}, "application/pdf"),
        (gzip.compress(CLEAN.encode()), {}, "gzip"),
        (workbook([HEADER], [HEADER]), {}, "--sheet"),
        (workbook([HEADER]), {"sheet": "Leads"}, 'mean "Leads 1"'),
        (workbook([HEADER])[:900], {}, "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "save it as xlsx"),
    ],
    ids=itertools.count(),
)
def test_what_cannot_be_read_says_why(content, options, cause):
    with pytest.raises(ForebayError, match=cause):
        read(content, **options)


@pytest.mark.parametrize(
    "content", ["Imię,Poczta\nAda,ada@example.com\n", "Artikel;Menge\nTisch;2\n", "sku,colour\nTable,red\n"]
)
def test_a_header_needs_no_known_name_if_it_differs_from_its_rows(content):
    assert len(data(content)) == 1


def lines_of_bad_rows(*arguments):
    rows = read(*arguments)
    return [each.line for each in rows if isinstance(each, BadRow)], sum(not isinstance(r, BadRow) for r in rows)


@pytest.mark.parametrize(
    "footer",
    [
        [["Total", "Count", 2], [], ["Confidential - internal use"], ["Generated by Example CRM"]],
        [["Spring fair"], ["Example Ltd."]],
        [[], ["Exported by", "ada@example.com"], ["Stand", "Heute"]],
        [["Page 1 of 1"], ["Grand Totals (2 records)"], ["(2 rows)"]],
    ],
)
def test_a_reports_footer_is_listed_as_bad(footer):
    rows = [["Leads"], [], ["Name", "Email", "Company"], ["Cy", "", ""], ["Ada", "ada@example.com", "Acme"], *footer]
    text = "".join(",".join(map(str, [*row, "", "", ""][:3])) + "\n" for row in rows)
    expected = [number for number, row in enumerate(footer, 6) if row], 2
    assert lines_of_bad_rows(workbook(rows), "a.xlsx") == lines_of_bad_rows(text) == expected


@pytest.mark.parametrize(
    "content",
    [
        "name,email,company\nAda,ada@example.com,Acme\n\n,bo@example.com,\n",
        'name,email,company\nAda,ada@example.com,"Acme\nLtd."\nBo Chen,,Initech\n',
        "company,email\nAcme,ada@example.com\nConfidential Ltd.,bo@example.com\n",
        "order,note\n1,late\n2,\n",
    ],
)
def test_a_sparse_last_row_is_no_footer(content):
    assert lines_of_bad_rows(content) == ([], 2)


def edited(rows, edit):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(rows))), io.BytesIO()
    edit(book.worksheets[-1])
    book.save(file)
    return file


def test_rows_that_a_filter_hides_are_left_out_and_it_says_so():
    file = edited([HEADER, *CELLS], lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True))
    file.seek(0)
    reading = Reading(Names([]))
    assert [row.fields for row in read_rows(file, Path("a.xlsx"), reading, Limits())] == ROWS[:1]
    assert reading.notes == ["1 hidden row was left out; to import them too, clear the filter or unhide them."]


def test_a_merged_cell_belongs_to_each_of_its_rows():
    rows = [["email", "company"], ["a@example.com", "Acme"], ["b@example.com"], ["c@example.com"]]
    file = edited(rows, lambda sheet: sheet.merge_cells("B2:B3"))
    assert [row["company"] for row in data(file.getvalue(), "a.xlsx")] == ["Acme", "Acme", ""]


def test_a_formula_gives_its_saved_value_or_else_a_bad_row():
    unsaved = workbook([["email", "name"], *([f"{each}@example.com", "=A1"] for each in "abc")])
    saved = {"B3": "<v>Bo</v>", "B4": "<v></v>"}
    with zipfile.ZipFile(io.BytesIO(unsaved)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name in source.namelist():
            xml = source.read(name).decode()
            for cell, value in saved.items():
                xml = re.sub(f'<c r="{cell}">.*?</c>', f'<c r="{cell}" t="str"><f>A1</f>{value}</c>', xml)
            target.writestr(name, xml)
    bad, *good = data(file.getvalue(), "a.xlsx")
    assert (bad.line, "no saved value" in bad.error, [each["name"] for each in good]) == (2, True, ["Bo", ""])


def test_facebooks_export_loses_its_prefixes():
    header = "id\tcreated_time\tad_id\tis_organic\tphone_number\tzip_code\tdrive\n"
    content = header + "l:101\t2026-09-12T15:05:13+05:30\tag:12\tfalse\tp:+15550100\tz:00501\tc:main\n"
    [row] = data(content.encode("utf-16"))
    assert list(row.values()) == ["101", "2026-09-12T15:05:13+05:30", "12", "false", "+15550100", "00501", "c:main"]


@pytest.mark.parametrize("options", [{}, {"header_line": 1}])
@pytest.mark.parametrize(
    "extra",
    [
        ["Sent At,Score,Reply Id,Minutes,Your address", ",".join(['"{""ImportId"":""x""}"'] * 5)],
        [",Response,,,Open-Ended Response"],
    ],
)
def test_a_surveys_further_header_lines_are_listed_as_bad(extra, options):
    responses = [f"2027-02-0{n},{n},10{n},5,lead{n}@example.com" for n in (1, 2, 3)]
    rows = read("\n".join(["SentAt,Score,ReplyId,Minutes,Q1", *extra, *responses]), **options)
    assert [isinstance(each, BadRow) for each in rows] == [True] * len(extra) + [False] * 3


def test_a_first_row_without_an_address_is_not_a_header_line():
    assert lines_of_bad_rows("name,email,phone\nAda,n/a,unknown\nBo,bo@example.com,030 1234\n") == ([], 2)


def test_a_workbooks_styles_are_found_wherever_its_manifest_puts_them():
    usual = workbook([["zip", "day"], [501, datetime.fromisoformat("2027-01-31")]], formats=["00000", "dd/mm/yyyy"])

    def with_styles_at(path):
        with zipfile.ZipFile(io.BytesIO(usual)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
            for name in source.namelist():
                if path or name != "xl/styles.xml":
                    content = source.read(name).replace(b"/xl/styles.xml", f"/{path}".encode())
                    target.writestr(name.replace("xl/styles.xml", path), content)
        return file.getvalue()

    assert data(with_styles_at("parts/formats.xml"), "a.xlsx") == [{"zip": "00501", "day": "2027-01-31"}]
    with pytest.raises(ForebayError, match="damaged"):
        read(with_styles_at(""), "a.xlsx")
