import asyncio
import gc
import os
from contextlib import AsyncExitStack

import hypothesis
import pytest
import trustme

from forebay.rehearsal.http_api import HttpApi
from scripts.servers import Postgres, RabbitMQ, TlsFiles
from tests.harness.site import Site

pytest_plugins = ["tests.harness.front", "tests.harness.outboxes", "tests.harness.workers"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# The daemon that a test starts must not pick up a developer's own configuration.
os.environ.pop("FOREBAY_CONFIG", None)
os.environ["WHO"] = "the tests"  # each instance is given its own name in place of this


@pytest.fixture(autouse=True)
def _prompt_receivers():
    """Run full garbage collections only between tests.

    The receivers live in this process. A full collection would stall them, and falsify the times of their calls.
    """
    gc.collect()
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 2**30)


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """A private authority, and its certificate for 127.0.0.1."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    files = TlsFiles(folder / "ca.pem", folder / "cert.pem", folder / "key.pem")
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(files.ca)
    issued.cert_chain_pems[0].write_to_path(files.cert)
    issued.private_key_pem.write_to_path(files.key)
    return files


@pytest.fixture(scope="session")
def postgres(tmp_path_factory, tls):
    with Postgres(tmp_path_factory.mktemp("postgres"), tls=tls) as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq(tmp_path_factory, tls):
    with RabbitMQ(tmp_path_factory.mktemp("rabbitmq"), tls=tls) as server:
        yield server


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def api(stack):
    return await stack.enter_async_context(HttpApi())


@pytest.fixture
async def site(stack, tmp_path, postgres, rabbitmq):
    """A deployment with a schema and a queue prefix of its own, not yet started."""
    for server in (postgres, rabbitmq):
        await asyncio.to_thread(server.start)  # in case a fault test left it down
    return await stack.enter_async_context(Site(tmp_path, postgres, rabbitmq))
