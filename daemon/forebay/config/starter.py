"""The configuration that `forebay init` writes."""

import base64
import os
import secrets
from pathlib import Path

from forebay.model.errors import ConfigError


def write_starter(path: Path) -> None:
    try:
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(_starter())
    except FileExistsError:
        raise ConfigError(f"{path} already exists, and may hold the only copy of secret_key") from None
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None


def _starter() -> str:
    return f"""\
# Any string may hold ${{ENV_NAME}} or ${{file:path}}. Run `forebay check` after a change.

[server]
listen = "127.0.0.1:8080"
admin_listen = "127.0.0.1:8081"

# `forebay serve --local` runs private servers. To use your own, set both URLs.
#[database]
#url = "postgresql://forebay:PASSWORD@127.0.0.1/forebay"
#[broker]
#url = "amqp://forebay:PASSWORD@127.0.0.1/forebay"

[security]
# Back this key up: stored submissions cannot be read without it.
secret_key = "{secrets.token_urlsafe(32)}"
api_tokens = ["{secrets.token_urlsafe(32)}"]
admin_token = "{secrets.token_urlsafe(32)}"

# For `forebay work` and `enqueue`, as FOREBAY_API_TOKEN. This token can only enqueue and run jobs.
[users.worker]
role = "worker"
token = "{secrets.token_urlsafe(32)}"

# Takes posts at /f/contact, and stores them. List a destination here to have them delivered.
[forms.contact]
destinations = []
public = true
# Likely spam is kept but not delivered. `forebay quarantine` lists it, and `forebay release` delivers it.
quarantine_when = "data.name is linking or email is disposable or data.message | links | length > 2"

# An example, "hook", which posts each lead to an API. `forebay backfill hook` also sends it the earlier ones.
#[integrations.acme]
#type = "http"
#base_url = "https://api.acme.test"
#signing_secret = "whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
#rate = "100/10s"

#[destinations.hook]
#integration = "acme"
#path = "/leads"
"""
