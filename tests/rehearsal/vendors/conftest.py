"""The vendors' clients block, so the simulators run on a loop in another thread."""

import asyncio
import socket
import ssl
import threading

import pytest
import trustme
import uvloop


@pytest.fixture(autouse=True)
def allowed_ports(monkeypatch):
    """Clients default to the vendors' hosts, so only this test's servers may be resolved or reached."""
    ports = set()
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def check(host, port):
        # Not an Exception, so no client can swallow it and retry.
        if host != "127.0.0.1" or port not in ports:
            pytest.fail(f"{host}:{port} is not one of this test's simulators")

    def guarded_resolve(host, port, *args, **kwargs):
        check(host, port)
        return resolve(host, port, *args, **kwargs)

    def guarded_connect(self, address):
        check(*address[:2])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    monkeypatch.setenv("no_proxy", "*")
    return ports


@pytest.fixture
def new_loop():
    return uvloop.new_event_loop


@pytest.fixture
def run(new_loop):
    """Run a coroutine on the simulators' loop."""
    loop = new_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result(10)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def serve(run, allowed_ports):
    servers = []

    def start(server):
        servers.append(run(server.__aenter__()))
        allowed_ports.add(server.port)
        return server

    yield start
    for server in servers:
        run(server.__aexit__())


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def server_tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture(scope="session")
def ca_file(authority):
    with authority.cert_pem.tempfile() as path:
        yield path
