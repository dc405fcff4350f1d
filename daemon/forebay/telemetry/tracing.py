"""Turns tracing on. Without the OTEL_ variables, `tracer` is None and OpenTelemetry is never imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import structlog

if TYPE_CHECKING:
    from forebay.telemetry.spans import Tracer

log = structlog.get_logger()

tracer: "Tracer | None" = None


@contextmanager
def exporting() -> Iterator[None]:
    global tracer
    if _is_enabled():
        from forebay.telemetry.spans import Tracer

        tracer = Tracer()
    try:
        yield
    finally:
        if tracer:
            tracer.close()
        tracer = None


def _is_enabled() -> bool:
    exporters = {each.strip() for each in _variable("TRACES_EXPORTER").split(",")} - {""}
    has_endpoint = bool(_variable("EXPORTER_OTLP_TRACES_ENDPOINT") or _variable("EXPORTER_OTLP_ENDPOINT"))
    if _variable("SDK_DISABLED") == "true" or not ("otlp" in exporters if exporters else has_endpoint):
        return False
    protocol = _variable("EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("EXPORTER_OTLP_PROTOCOL")
    if protocol == "grpc":
        log.warning("tracing is off: Forebay sends OTLP as http/protobuf, usually to port 4318, and not as grpc")
        return False
    if protocol not in ("", "http/protobuf"):
        log.warning("the requested OTLP protocol is not supported; sending http/protobuf", protocol=protocol)
    return True


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
