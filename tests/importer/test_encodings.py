"""A file that is not UTF-8 is read right, or the import stops and shows the choices."""
# ruff: noqa: RUF001

import re

import pytest

from forebay.importer.rows import BadRow
from forebay.model.errors import ForebayError
from tests.importer.test_files import data

LISTS = {
    "cp1250": ["Łukasz Żółć,Łódź", "Małgorzata Dąbrowska,Częstochowa", "Paweł Wiśniewski,Gdańsk", "Józef Zając,Płock"],
    "cp1254": ["Çağrı Şahin,İstanbul", "Ayşe Yılmaz,Eskişehir", "Oğuz Aydın,Diyarbakır", "Gülşen Doğan,Muğla"],
    "cp1252": ["Jürgen Müller,Köln", "Käthe Weiß,Gießen", "Björn Schäfer,Düsseldorf", "Günther Groß,München"],
    "cp1251": ["Иван Петров,Москва", "Анна Смирнова,Казань", "Ольга Кузнецова,Самара", "Сергей Попов,Омск"],
    "cp932": ["山田太郎,東京都", "佐藤さくら,大阪府", "田中一郎,横浜市", "鈴木ゆかり,名古屋市"],
    "gb18030": ["王伟,北京市", "张小明,上海市", "李秀英,广州市", "刘建国,深圳市"],
}


def file_of(rows, encoding):
    return "\r\n".join(["name,town", *rows, ""]).encode(encoding)


def rows_in(content, **options):
    return [each if isinstance(each, BadRow) else ",".join(each.values()) for each in data(content, **options)]


def right_choice(content, rows):
    """None if the file is read right at once; else the choice that the message shows with a right line."""
    try:
        assert rows_in(content) == rows
    except ForebayError as error:
        offered = re.findall(r"--encoding (\S+) +'(.*)'", str(error))
        return next(name for name, line in offered if line in rows)
    return None


@pytest.mark.parametrize("encoding", LISTS)
def test_a_list_of_names_is_read_in_its_own_encoding(encoding):
    assert rows_in(file_of(LISTS[encoding], encoding)) == LISTS[encoding]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("José", "Müller", "Søren Ågård", "O\u2019Brien", "São João", "Núñez")),
        *((name, "utf-8") for name in ("é", "Иван", "王伟", "O\u2019Brien")),
        ("Иван Петров", "cp1251"),
        ("山田太郎", "cp932"),
        ("王伟", "utf-16"),
    ],
)
def test_a_few_letters_can_be_enough(name, encoding):
    for rows in (1, 30):
        assert data(("email,name\n" + f"a@example.com,{name}\n" * rows).encode(encoding))[0]["name"] == name


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("5 €", "Straße", "Þór", "Ünal", "Ève", "Zoë Peña")),
        *((name, "cp1250") for name in ("Paweł", "Dvořák")),
        ("Ayşe Yılmaz", "cp1254"),
        ("Jürgen Müller", "mac_roman"),
        ("佐藤", "cp932"),
        ("张小明", "gb18030"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 20_000])
def test_with_few_clues_it_is_right_or_shows_the_right_choice(name, encoding, plain_rows):
    rows = [*["Mary Smith,Boston"] * plain_rows, f"{name},Boston"]
    if choice := right_choice(content := file_of(rows, encoding), rows):
        assert rows_in(content, encoding=choice) == rows


def test_one_foreign_row_does_not_garble_a_utf8_file():
    content = file_of(LISTS["cp1252"], "utf-8") + "Zoë,Bonn\r\n".encode("cp1252")
    assert right_choice(content, LISTS["cp1252"] + ["?"]) == "utf-8"
    *good, bad = rows_in(content, encoding="utf-8")
    assert (good, bad.line) == (LISTS["cp1252"], 6)
