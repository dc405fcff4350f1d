"""The TLS settings of every connection that Forebay opens."""

import ssl
from pathlib import Path
from urllib.parse import parse_qsl


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    """Verify the server's certificate and host name against `ca_file`, or else against the system's authorities."""
    context = ssl.create_default_context(cafile=ca_file)
    if ca_file:
        # Python 3.13 changed both flags, so they are set here to give one result on every version.
        # Strict mode refuses an authority that omits an extension such as keyUsage, as Supabase's does. Signatures,
        # dates and host names are verified without strict mode.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        # An intermediate authority in `ca_file` is trusted without its root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def postgres_tls_context(url: str, ca_file: Path | None) -> ssl.SSLContext | None:
    """The `ssl` argument for asyncpg. Without `ca_file` it is None, and the URL's `sslmode` decides."""
    if not ca_file:
        return None
    context = tls_context(ca_file)
    # As in libpq, `sslmode=verify-ca` verifies the authority only. Cloud SQL's per-instance certificates name no host.
    context.check_hostname = dict(parse_qsl(url.partition("?")[2])).get("sslmode") != "verify-ca"
    return context
