"""How people in each country write numbers and dates, and which charsets its older web pages use.

A country is left out of a table if its people differ, as Canadians do about decimal marks.
"""

from typing import TypeVar

from forebay.model.typed_values import DateOrder

T = TypeVar("T")

_SPANISH_AMERICA = "AR BO CL CO CR CU DO EC GT HN MX NI PE PY SV UY VE"
_WESTERN_EUROPE = "AD AT BE CH DE DK ES FI FR GB IE IS IT LI LU MC MT NL NO PT SM"


def _by_country(groups: dict[T, str]) -> dict[str, T]:
    return {country: value for value, countries in groups.items() for country in countries.split()}


DECIMAL_MARKS = _by_country(
    {
        ".": "AE AU BD CN DO GB GH GT HK HN IE IL IN JP KE KR LK MT MX MY NG NI NZ PA PH PK PR SG SV TH TW US",
        ",": """AD AL AR AT AZ BA BE BG BO BR BY CL CO CR CY CZ DE DK DZ EC EE ES FI FR GE GR HR HU ID IS IT KZ LT LU LV
            MA MC MD ME MK NL NO PL PT PY RO RS RU SE SI SK SM TN TR UA UY VE VN""",
    }
)

DATE_ORDERS: dict[str, DateOrder] = _by_country(
    {
        "mdy": "AS GU MP US VI",
        "dmy": f"""{_WESTERN_EUROPE} {_SPANISH_AMERICA} AE AL AU AZ BA BD BG BR BY CY CZ DZ EE EG GE GR HK HR ID IL IN
            KZ LV MA MD ME MK MY NG NZ PK PL RO RS RU SE SG SI SK TH TN TR UA VN""",
    }
)

LEGACY_CHARSETS: dict[str, tuple[str, ...]] = _by_country(
    {
        ("cp1252",): f"{_WESTERN_EUROPE} {_SPANISH_AMERICA} AU BR CA NZ PA PR SE US ZA",
        ("cp1250", "iso8859-2"): "CZ HR HU PL RO SI SK",
        ("cp1251",): "BG BY MK RU UA",
        ("cp1253",): "GR",
        ("cp1254",): "TR",
        ("cp1255",): "IL",
        ("cp1256",): "AE EG IQ IR JO KW SA",
        ("cp1257",): "EE LT LV",
        ("cp874",): "TH",
        ("cp932", "euc_jis_2004"): "JP",
        ("cp949",): "KR",
        ("cp950",): "HK TW",
        ("gbk",): "CN",
    }
)
