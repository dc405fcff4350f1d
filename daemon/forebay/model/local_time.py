"""The time zone in which people read and type times: `server.time_zone` of this process's configuration."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

_source: list[Callable[[], ZoneInfo]] = [lambda: ZoneInfo("UTC")]


def follow(source: Callable[[], ZoneInfo]) -> None:
    """Take the zone from `source`, which is asked each time, so that a reload takes effect."""
    _source[0] = source


def zone() -> ZoneInfo:
    return _source[0]()


def day_start(days_ago: int = 0) -> datetime:
    """Local midnight. The clocks may change, so a day is not always 24 hours after the one before."""
    here = zone()
    return datetime.combine(datetime.now(here).date() - timedelta(days=days_ago), time(), here)
