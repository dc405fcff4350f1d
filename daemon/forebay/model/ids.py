"""Ids of submissions, deliveries and batches."""

import random
import time

_last_tick = 0


def new_id() -> str:
    """A version 7 UUID, greater than all earlier ids from this process, so that a batch's ids sort in item order."""
    global _last_tick
    _last_tick = max(_last_tick + 1, time.time_ns() * 4096 // 1_000_000)
    at, bits = f"{_last_tick:015x}", f"{random.getrandbits(64):016x}"
    return f"{at[:8]}-{at[8:12]}-7{at[12:]}-a{bits[:3]}-{bits[4:]}"


def id_at(unix_s: float) -> str:
    """A boundary for range queries: less than every id created at or after this time, and greater than earlier ids."""
    return f"{max(int(unix_s * 1000), 0):012x}".ljust(32, "0")


def time_of(made_id: str) -> float:
    return int(made_id.replace("-", "")[:12], 16) / 1000
