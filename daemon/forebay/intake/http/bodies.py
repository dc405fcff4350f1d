"""Parses URL-encoded, multipart and JSON bodies without changing any value."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_to_bytes

from python_multipart.multipart import Field, File, FormParser, parse_options_header
from yarl import query_to_pairs

from forebay.config.limits import Limits
from forebay.intake.http.charsets import Charset, charset_named
from forebay.intake.http.refusal import Problem, Refusal, past_limit, refuse
from forebay.model import exact_json
from forebay.model.ids import new_id
from forebay.model.submissions import Upload
from forebay.templates.escaping import one_line

Pairs = list[tuple[str, Any]]
NO_FILE = Upload("", "", "", b"")  # the value of a file input in which no file was chosen


class Undecodable(Refusal):
    """A body that is not valid in the charset that it names, or in UTF-8 if it names none."""


class UnwantedFiles(Refusal):
    """Raised for a body with more files than the form accepts. `pairs` holds the fields that were parsed from it."""

    def __init__(self, refusal: Refusal, pairs: Pairs) -> None:
        super().__init__(refusal.status, refusal.problems)
        self.pairs = pairs


_MALFORMED = "The multipart body is malformed; check its boundary, and that its lines end in CRLF."
_LIKE_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
_BEYOND_PRINTABLE_ASCII = re.compile(rb"%[^2-7]")
# A browser puts the page's charset in a hidden field named `_charset_`, but not in Content-Type.
_CHARSET_FIELD = re.compile(rb'(?:^|&)_charset_=([\w-]{1,30})|; name="_charset_"\r\n\r\n([\w-]{1,30})')


def parse_body(
    body: bytes, content_type: str, limits: Limits, *, uploads: bool = False, charset: Charset | None = None
) -> Pairs:
    """Each field's name and value, in the order sent. With `uploads`, a value may be an `Upload`, or `NO_FILE`.

    `charset` overrides the charset that the request names.
    """
    media_type, options = _media_type(content_type)
    # By default, `fetch` and `sendBeacon` send a JSON string as text/plain, and a buffer with no Content-Type.
    if media_type.endswith(("/json", "+json")) or (media_type in ("text/plain", "") and _LIKE_JSON.match(body)):
        fields = parse_json(body, limits)
        if not isinstance(fields, dict):
            raise refuse(400, "INVALID_JSON", "The body must be a JSON object of fields.")
        return list(fields.items())
    if not (charset := charset or _named_charset(body, options)):
        raise refuse(415, "UNSUPPORTED_CHARSET", "That charset is not supported; use UTF-8.")
    try:
        if media_type == "application/x-www-form-urlencoded":
            pairs = _parse_urlencoded(body, charset, limits)
        elif media_type == "multipart/form-data":
            pairs = _parse_multipart(body, options.get(b"boundary"), charset, limits, uploads)
        else:
            kinds = "application/x-www-form-urlencoded, multipart/form-data or application/json"
            raise refuse(415, "UNSUPPORTED_TYPE", f"Content-Type must be {kinds}.")
    except UnicodeError:
        message = (
            f"The body is not valid {charset.codec.upper()}; name its charset in Content-Type, "
            'or give the form accept-charset="utf-8".'
        )
        raise Undecodable(400, [Problem("INVALID_ENCODING", message)]) from None
    return _as_typed(pairs, charset)


def raw_texts(body: bytes, content_type: str, limits: Limits) -> list[bytes]:
    """The undecoded field names, values and file names of a form's body, for finding its charset."""
    media_type, options = _media_type(content_type)
    if media_type != "multipart/form-data":
        return [unquote_to_bytes(each.replace(b"+", b" ")) for each in re.split(b"[&=]", body)]
    return [
        text or b""
        for part in _parts(body, options.get(b"boundary"), limits)
        for text in (part.field_name, part.value if isinstance(part, Field) else part.file_name)
    ]


def parse_json(body: bytes, limits: Limits) -> Any:
    with refusing_bad_json(limits):
        return exact_json.loads(body)


@contextmanager
def refusing_bad_json(limits: Limits) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise too_deep(limits) from None
    except UnicodeError:
        raise refuse(400, "INVALID_ENCODING", "The body is not valid UTF-8.") from None
    except ValueError as error:
        raise refuse(400, "INVALID_JSON", f"The body is not valid JSON: {error}.") from None


def too_deep(limits: Limits) -> Refusal:
    return past_limit("nesting", f"Values are nested more than {limits.nesting} deep")


def too_many_fields(limits: Limits) -> Refusal:
    return past_limit("fields", f"There are more than {limits.fields:,} fields")


def _too_many_files(most: int) -> Refusal:
    message = f"There are more than {most} files (limits.files)."
    return Refusal(413, [Problem("TOO_MANY_FILES", message, None, "too_many_files", {"limit": str(most)})])


def no_uploads(field: str | None = None) -> Refusal:
    return refuse(400, "NO_FILE_UPLOADS", "This form does not take files.", field, text="no_files")


@lru_cache(maxsize=64)
def _media_type(content_type: str) -> tuple[str, Mapping[bytes, bytes]]:
    name, options = parse_options_header(content_type.encode(errors="replace"))
    return name.decode("latin-1").strip(), options


def _named_charset(body: bytes, options: Mapping[bytes, bytes]) -> Charset | None:
    field = b"charset" not in options and b"_charset_" in body and _CHARSET_FIELD.search(body)
    of_page = charset_named(field[1] or field[2], is_of_page=True) if field else None
    return of_page or charset_named(options.get(b"charset", b"utf-8"))


def _as_typed(pairs: Pairs, charset: Charset) -> Pairs:
    if not charset.is_of_page:
        return pairs
    return [(charset.as_typed(name), _value_as_typed(value, charset)) for name, value in pairs]


def _value_as_typed(value: str | Upload, charset: Charset) -> str | Upload:
    if isinstance(value, Upload):
        return value if value is NO_FILE else replace(value, name=charset.as_typed(value.name))
    return charset.as_typed(value)


def _parse_urlencoded(body: bytes, charset: Charset, limits: Limits) -> Pairs:
    text = body.decode(charset.codec, charset.errors).removeprefix("\ufeff")
    # Drop the final line break of a body that came from a file. A line break in a value would be percent-encoded.
    if text[len(content := text.rstrip()) :].strip(" \t"):
        text = content
    if text.lstrip().startswith(("{", "[{")):
        # Without this check, the whole JSON text would be stored as the name of one field.
        raise refuse(400, "UNSUPPORTED_TYPE", "The body looks like JSON; set Content-Type: application/json.")
    if text.count("&") >= limits.fields:
        raise too_many_fields(limits)
    if _BEYOND_PRINTABLE_ASCII.search(body):
        if charset.codec != "utf-8":  # yarl's parser is faster, but takes no error handler
            return parse_qsl(text, keep_blank_values=True, encoding=charset.codec, errors=charset.errors)
        charset.decode(unquote_to_bytes(body))  # raises on invalid bytes, which yarl's parser would silently replace
    return query_to_pairs(text, encoding=charset.codec)


def _parse_multipart(body: bytes, boundary: bytes | None, charset: Charset, limits: Limits, uploads: bool) -> Pairs:
    pairs: Pairs = []
    files: list[str] = []  # the field name of each file
    for part in _parts(body, boundary, limits):
        name = _quoted_name(part.field_name, charset)
        if isinstance(part, Field):
            pairs.append((name, charset.decode(part.value or b"")))
        elif part.file_name or part.size:
            files.append(name)
            pairs.append((name, _upload(part, charset)))
        elif uploads:  # an input with no file chosen sends an empty part
            pairs.append((name, NO_FILE))
    if len(files) > (limits.files if uploads else 0):
        refusal = _too_many_files(limits.files) if uploads else no_uploads(files[0])
        raise UnwantedFiles(refusal, _as_typed(pairs, charset))
    return pairs


def _parts(body: bytes, boundary: bytes | None, limits: Limits) -> list[Field | File]:
    if not boundary:
        raise refuse(400, "INVALID_MULTIPART", "Content-Type names no multipart boundary.")
    parts: list[Field | File] = []
    ended: list[bool] = []

    def keep(part: Field | File) -> None:
        parts.append(part)
        if len(parts) > limits.fields:
            raise too_many_fields(limits)

    unlimited = {"MAX_MEMORY_FILE_SIZE": math.inf, "MAX_FIELDS": math.inf, "MAX_FIELD_SIZE": math.inf}
    try:
        FormParser("multipart/form-data", keep, keep, lambda: ended.append(True), boundary, config=unlimited).write(
            body
        )
    except ValueError:
        raise refuse(400, "INVALID_MULTIPART", _MALFORMED) from None
    if not ended:
        raise refuse(400, "INVALID_MULTIPART", "The multipart body has no closing boundary.")
    return parts


def _quoted_name(raw: bytes | None, charset: Charset) -> str:
    """Decode a field or file name from a multipart header. Browsers percent-encode only `"`, CR and LF there."""
    return re.sub("%(22|0D|0A)", lambda match: unquote(match[0]), charset.decode(raw or b""))


def _upload(file: File, charset: Charset) -> Upload:
    name = one_line(re.split(r"[/\\]", _quoted_name(file.file_name, charset))[-1])[-200:].strip(". ")
    media_type = re.match(r"[a-z]+/[a-z0-9.+-]{1,100}", (file.content_type or "").lower())
    file.file_object.seek(0)
    content = file.file_object.read()
    return Upload(new_id(), name or "file", media_type[0] if media_type else "application/octet-stream", content)
