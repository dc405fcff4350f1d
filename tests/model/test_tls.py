"""Certificates like those of managed databases. Run this on Python 3.13 or later too, whose defaults are stricter."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from forebay.model.tls import postgres_tls_context, tls_context
from scripts.servers import Postgres, TlsFiles
from tests.harness.site import one_hook

HOST = "127.0.0.1"


def issue(name, issuer=None, *, is_authority=False, host=None, days=1):
    """A certificate and its key. An authority has no keyUsage, like Supabase's intermediate."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    signer, now = issuer[1] if issuer else key, datetime.now(UTC)
    builder = (
        x509.CertificateBuilder(issuer[0].subject if issuer else subject, subject, key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if host:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))]), critical=False)
    return builder.sign(signer, hashes.SHA256()), key


ROOT, STRANGER = issue("root", is_authority=True), issue("root", is_authority=True)
INTERMEDIATE = issue("intermediate", ROOT, is_authority=True)
SUPABASE = [issue("pooler", INTERMEDIATE, host=HOST), INTERMEDIATE]
CLOUD_SQL = [issue("project:instance", ROOT)]
NOT_AN_AUTHORITY = issue("another server", ROOT)


def written(folder, trusted, chain):
    files, pem = TlsFiles(folder / "ca.pem", folder / "cert.pem", folder / "key.pem"), serialization.Encoding.PEM
    files.ca.write_bytes(trusted[0].public_bytes(pem))
    files.cert.write_bytes(b"".join(certificate.public_bytes(pem) for certificate, _ in chain))
    files.key.write_bytes(
        chain[0][1].private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return files


def is_accepted(context, files):
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(files.cert, files.key)
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = context.wrap_bio(to_client, to_server, server_hostname=HOST)
    for side in (client, served.wrap_bio(to_server, to_client, server_side=True)):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    try:
        client.do_handshake()
    except ssl.SSLCertVerificationError:
        return False
    return True


@pytest.mark.parametrize(
    ("trusted", "chain", "accepted", "accepted_with_verify_ca"),
    [
        pytest.param(ROOT, SUPABASE, True, True, id="no keyUsage"),
        pytest.param(INTERMEDIATE, SUPABASE, True, True, id="only the intermediate is trusted"),
        pytest.param(ROOT, CLOUD_SQL, False, True, id="no host name"),
        pytest.param(ROOT, [issue("db", ROOT, host="192.0.2.1")], False, True, id="another host"),
        pytest.param(STRANGER, SUPABASE, False, False, id="another authority"),
        pytest.param(ROOT, [issue("db", ROOT, host=HOST, days=-1)], False, False, id="expired"),
        pytest.param(ROOT, [issue("db", NOT_AN_AUTHORITY, host=HOST), NOT_AN_AUTHORITY], False, False, id="forged"),
    ],
)
def test_what_a_private_authority_verifies(tmp_path, trusted, chain, accepted, accepted_with_verify_ca):
    files = written(tmp_path, trusted, chain)
    assert is_accepted(tls_context(files.ca), files) is accepted
    for query in ("", "?sslmode=require", "?sslmode=disable", "?sslmode=verify-full"):
        assert is_accepted(postgres_tls_context(f"postgresql://db{query}", files.ca), files) is accepted
    context = postgres_tls_context("postgresql://db?sslmode=verify-ca", files.ca)
    assert is_accepted(context, files) is accepted_with_verify_ca


def test_strict_mode_is_what_refuses_an_authority_without_key_usage(tmp_path):
    files = written(tmp_path, ROOT, SUPABASE)
    strict = tls_context(files.ca)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    assert not is_accepted(strict, files)


def test_public_authorities_keep_pythons_defaults():
    context, default = tls_context(None), ssl.create_default_context()
    assert (context.verify_flags, context.check_hostname) == (default.verify_flags, True)


async def test_a_daemon_uses_a_database_whose_certificate_names_no_host(site, stack, api, tmp_path):
    files = written(tmp_path, ROOT, CLOUD_SQL)
    server = stack.enter_context(Postgres(tmp_path / "postgres", tls=files))
    site.prepare(one_hook(api), database=f'url = "{server.url}"\nca_file = "{files.ca}"')
    assert "sslmode=verify-ca" in (await site.cli("serve", code=1)).err

    await site.start(database=f'url = "{server.url}?sslmode=verify-ca"\nca_file = "{files.ca}"')
    assert (await site.outcome(await site.post({"email": "ada@example.com"})))["state"] == "delivered"
