"""Writes the JSON that the clients send."""

import orjson

from forebay.model import exact_json


def encode(value: object) -> bytes:
    return orjson.dumps(value, default=_encode_other)


def _encode_other(value: object) -> object:
    if isinstance(value, exact_json.Number):
        return exact_json.as_written(value)
    from forebay.worker.values import as_json  # imported here because the worker package is slow to import

    return as_json(value)
