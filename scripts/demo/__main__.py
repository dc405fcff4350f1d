import asyncio
import os
import shlex
import signal
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import urlsplit

from forebay.local.addresses import running_servers
from forebay.local.base import HOST, free_port, is_listening, kept_secret, write_private
from forebay.local.process import Command, Process
from scripts.demo.page import serve_form
from scripts.demo.vendors import simulate_vendors
from scripts.servers.files import CHECKOUT, LOCAL

DATA = CHECKOUT / "forebay-data"
SERVE: Command = [Path(sys.executable).with_name("forebay"), "serve", "--local", "--config", CHECKOUT / "config.toml"]

WELCOME = """
Forebay is running.

  Demo form     {page_url}
  Console       http://{admin}   token {token}
  RabbitMQ UI   {broker_ui}   user {login.username}, password {login.password}

  Post a lead   curl {form_url} -d name=Ada -d email=ada@example.org -d newsletter=yes
  Look at it    . .local/demo.env && .venv/bin/forebay status
  Opt her out   . .local/demo.env && .venv/bin/forebay opt-out ada@example.org

Each lead goes to a simulated Close, Mailchimp (with consent) and mail server, which print what they receive.

Ctrl-C stops everything. The data stays in forebay-data; delete that folder to start afresh.
"""


async def main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with AsyncExitStack() as running:
        DATA.mkdir(mode=0o700, exist_ok=True)
        port = free_port(preferred=8080)
        variables = {
            "FOREBAY_SECRET_KEY": kept_secret(DATA / "secret_key"),
            "FOREBAY_API_TOKEN": kept_secret(DATA / "api_token"),
            "FOREBAY_ADMIN_TOKEN": kept_secret(DATA / "admin_token"),
            "FOREBAY_LISTEN": f"{HOST}:{port}",
            "FOREBAY_ADMIN_LISTEN": f"{HOST}:{free_port(preferred=8081)}",
            **await simulate_vendors(running),
        }
        form_url = f"http://{HOST}:{port}/f/contact"
        page_url = await running.enter_async_context(serve_form(form_url))
        daemon = Process("Forebay", SERVE, env=os.environ | variables)
        # In a thread, because the simulators must keep answering while the daemon drains.
        running.push_async_callback(asyncio.to_thread, daemon.stop)

        async def until(holds: Callable[[], bool]) -> None:
            while not (holds() or stop.is_set()):
                if not daemon.running:
                    sys.exit("Forebay has stopped.")
                await asyncio.sleep(0.2)

        await until(lambda: is_listening(port))
        if not stop.is_set():
            _welcome(variables, page_url, form_url)
        await until(stop.is_set)
        print("\nStopping...", flush=True)


def _welcome(variables: dict[str, str], page_url: str, form_url: str) -> None:
    exports = [f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()]
    write_private(LOCAL / "demo.env", "".join(exports))
    servers = running_servers(DATA)
    assert servers, "the daemon listens only once its servers are up"
    text = WELCOME.format(
        page_url=page_url,
        form_url=form_url,
        admin=variables["FOREBAY_ADMIN_LISTEN"],
        token=variables["FOREBAY_ADMIN_TOKEN"],
        broker_ui=servers["broker"]["management_url"],
        login=urlsplit(servers["broker"]["url"]),
    )
    print(text, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
