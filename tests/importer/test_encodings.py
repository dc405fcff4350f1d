"""A file's encoding is detected with no question asked, and can also be named."""
# ruff: noqa: RUF001

import pytest

from forebay.importer.rows import BadRow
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


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("plain_rows", [30, 20_000])
def test_an_english_list_with_one_accented_name_is_read_however_late_the_name_comes(encoding, plain_rows):
    rows = [*["Mary Smith,Boston"] * plain_rows, "José Peña,Boston"]
    assert rows_in(file_of(rows, encoding)) == rows


def test_a_row_that_is_not_in_the_named_encoding_is_listed_as_bad():
    content = file_of(LISTS["cp1252"], "utf-8") + "Zoë,Bonn\r\n".encode("cp1252")
    *good, bad = rows_in(content, encoding="utf-8")
    assert (good, bad.line) == (LISTS["cp1252"], 6)
