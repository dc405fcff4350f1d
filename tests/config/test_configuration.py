"""`init`, `check`, and what a configuration's mistakes are answered with."""

import re
import stat

import pytest

from forebay.config.load import load, load_offline
from forebay.config.starter import write_starter
from forebay.model.errors import ConfigError
from tests.harness.site import forebay


@pytest.fixture
def starter(tmp_path):
    """With its examples switched on."""
    write_starter(path := tmp_path / "config.toml")
    path.write_text(re.sub(r"(?m)^#(?=\S)", "", path.read_text()))
    return edited(path, "destinations = []", 'destinations = ["hook"]')


def edited(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


async def test_init_writes_a_valid_private_file_with_fresh_secrets_and_never_overwrites(tmp_path):
    path = tmp_path / "config.toml"
    assert (await forebay("init", cwd=tmp_path)).code == 0
    written = path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert (await forebay("check", "--json", env={"FOREBAY_CONFIG": str(path)})).json()["valid"]

    assert (await forebay("init", "--config", path)).code == 2
    assert path.read_text() == written
    write_starter(tmp_path / "other.toml")
    assert load_offline(path).security.secret_key != load_offline(tmp_path / "other.toml").security.secret_key


async def test_a_bad_configuration_exits_2_and_an_absent_database_1(starter):
    edited(starter, "postgresql://forebay:PASSWORD@127.0.0.1/forebay", "postgresql:///forebay?host=/no/such/folder")
    absent = await forebay("status", "--config", starter)
    assert (absent.code, "PostgreSQL is unavailable" in absent.err) == (1, True)

    bad = await forebay("serve", "--config", edited(starter, "public = true", ""))
    assert (bad.code, "forms.contact.public: is required" in bad.err) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate =", "rates =", 'integrations.acme: unknown key "rates"; did you mean "rate"?'),
        ("[server]", "[sever]", 'unknown key "sever"; did you mean "server"?'),
        ('"100/10s"', "100", 'integrations.acme.rate: expected a whole number of calls per period, such as "40/s"'),
        ('type = "http"', 'type = "htp"', 'integrations.acme.type: "htp" is unknown; did you mean "http"?'),
        ('["hook"]', '["hooks"]', 'forms.contact.destinations: "hooks" is unknown; did you mean "hook"?'),
        ('integration = "acme"', 'integration = "acne"', 'destinations.hook.integration: "acne" is unknown'),
        ("[forms.contact]", '[forms."a.b"]', "a name has up to 63 letters"),
        ("[forms.contact]", "[[forms]]", "each needs a table with its name"),
        ("rate =", 'timeout = "20s"\njob_timeout = "10s"\nrate =', "timeouts are misaligned"),
        ("rate =", 'job_timeout = "30s"\nvisibility = "30s"\nrate =', "timeouts are misaligned"),
        ("rate =", 'visibility = "10s"\nrate =', "timeouts are misaligned"),
        ("rate =", "min_concurrency = 20\nrate =", "min_concurrency is above concurrency"),
        ('"/leads"', '"/leads/{{ data.x "', "destinations.hook: path: unexpected end of template"),
        ('"/leads"', '"/leads"\nverify_path = "/leads"', "verify_path: must name the one delivery"),
        ('"https://api.acme.test"', '"${NO_SUCH_NAME}"', "the environment variable NO_SUCH_NAME is not set"),
        ('"https://api.acme.test"', '"api.acme.test"', "expected a URL that starts with https://"),
        ('"whsec_', '"whsec_!', "signing_secret: expected"),
        ("public = true", "public = True", "line 27"),
        ("public = true", "public =\xa0true", "an invisible space"),
    ],
)
def test_a_mistake_is_named(starter, old, new, message):
    with pytest.raises(ConfigError) as raised:
        load(edited(starter, old, new))
    assert message in str(raised.value)


def test_an_error_never_quotes_a_secret(starter):
    edited(starter, 'secret_key = "', 'secret_key = "hunter2" # ')
    with pytest.raises(ConfigError, match="32 characters") as raised:
        load(edited(starter, "amqp://forebay:PASSWORD@", "amqp://forebay:hunter2/x@"))
    assert "hunter2" not in str(raised.value)


def test_strings_are_filled_from_the_environment_and_from_files(starter, tmp_path, monkeypatch):
    edited(starter, "rate =", 'username = "${API_USER}-$${KEPT}"\npassword = "${file:password}"\nrate =')
    monkeypatch.setenv("API_USER", 'a"b')
    (tmp_path / "password").write_text("beside\n")
    acme = load(starter).integrations["acme"]
    assert (acme.username, acme.password.get_secret_value()) == ('a"b-${KEPT}', "beside")

    (tmp_path / "credentials").mkdir()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    assert load(starter).integrations["acme"].password.get_secret_value() == "beside"
    (tmp_path / "credentials" / "password").write_text("from systemd\r\n")
    assert load(starter).integrations["acme"].password.get_secret_value() == "from systemd"


def test_a_file_saved_on_windows_reads_the_same(starter):
    clean = load(starter).digests()
    starter.write_bytes(starter.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(starter).digests() == clean


async def test_a_managed_hosts_database_url_works(starter, postgres, tls):
    options = "connect_timeout=10&keepalives=1&keepalives_idle=30&sslmode=require&channel_binding=require"
    edited(starter, "postgresql://forebay:PASSWORD@127.0.0.1/forebay", f"{postgres.url}?{options}")
    edited(starter, "[database]", '[database]\nschema = "never_made"')

    trusted = await forebay("status", "--config", starter, env={"SSL_CERT_FILE": str(tls.ca)})
    assert "forebay serve" in trusted.err  # it connected, and found no schema
    # Channel binding was asked for to keep an impostor out.
    assert "certificate verify failed" in (await forebay("status", "--config", starter)).err
