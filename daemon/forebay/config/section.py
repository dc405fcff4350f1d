"""The base class of every configuration section, and the value types that the sections share."""

import difflib
import re
import ssl
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, SecretStr, ValidationInfo, model_validator
from yarl import URL

# URL options that only libpq knows. asyncpg would send them to the server as settings, which it would refuse.
# Forebay has its own timeouts, which notice a dead connection sooner than keepalives do.
_LIBPQ_ONLY = {
    "channel_binding",
    "connect_timeout",
    "fallback_application_name",
    "gssencmode",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "sslcompression",
    "sslsni",
}


def for_the_driver(url: str) -> str:
    """Translate a libpq URL to one that asyncpg accepts."""
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("expected a URL that starts with postgresql://")
    address, _, query = url.partition("?")
    options = {name: value for name, _, value in (each.partition("=") for each in query.split("&") if each)}
    if options.get("gssencmode") == "require":
        raise ValueError("gssencmode=require is not supported; use TLS")
    if options.get("channel_binding") == "require":
        # The driver has no channel binding. Verifying the certificate prevents the same man-in-the-middle attack.
        options["sslmode"] = "verify-ca" if options.get("sslmode") == "verify-ca" else "verify-full"
        options.setdefault("sslrootcert", "system")
    if options.get("sslrootcert") == "system":
        paths = ssl.get_default_verify_paths()
        options["sslrootcert"] = quote(paths.cafile or paths.openssl_cafile)
        options.setdefault("sslmode", "verify-full")
    kept = "&".join(f"{name}={value}" for name, value in options.items() if name not in _LIBPQ_ONLY)
    return f"{address}?{kept}" if kept else address


T = TypeVar("T")


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for an error about an unknown name: the closest known name, or else the list of known names."""
    known = sorted(known)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f'did you mean "{close[0]}"?'
    return f"expected one of: {', '.join(known)}" if known else "none is defined"


def require_known(setting: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f'{setting}: "{name}" is unknown; {suggest(name, known)}')


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            known = {field.alias or name for name, field in cls.model_fields.items()}
            if problems := [f'unknown key "{key}"; {suggest(key, known)}' for key in table if key not in known]:
                raise ValueError("\n".join(problems))
        return table


def _name(text: str) -> str:
    # Names go into URLs and queue names, where a dot separates their parts.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", text):
        raise ValueError("a name has up to 63 letters, digits, dashes and underscores")
    return text


def parse_url(text: str, *schemes: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        # The library's message may quote a password.
        raise ValueError("not a valid URL; percent-encode any / : @ # or ? in a password") from None
    if url.scheme not in schemes or not url.host:
        raise ValueError(f"expected a URL that starts with {' or '.join(f'{s}://' for s in schemes)}")
    return url


def web_url(text: str) -> str:
    url = parse_url(text.strip(), "https", "http")
    if url.user or url.password:
        raise ValueError("a URL cannot hold credentials; they have settings of their own")
    return text.strip()


def _database_url(url: SecretStr) -> SecretStr:
    return SecretStr(for_the_driver(url.get_secret_value()))


def _ca_file(path: Path, info: ValidationInfo) -> Path:
    path = Path((info.context or {}).get("folder", ""), path)
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        raise ValueError(f"cannot read certificates from {path}: {error.strerror}") from None
    return path.absolute()


Name = Annotated[str, AfterValidator(_name)]
WebUrl = Annotated[str, AfterValidator(web_url)]
DatabaseUrl = Annotated[SecretStr, AfterValidator(_database_url)]
CaFile = Annotated[Path, AfterValidator(_ca_file)]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
