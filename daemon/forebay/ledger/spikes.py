"""Detects a spike of posts, so that other work can leave the processor to the visitors who are waiting."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Sequence

_SPIKE_POSTS = 48  # a spike is under way when this many posts arrive during one statement
_SHARE = 1 / 8  # a form that gets this share of those posts is part of the spike
_LASTS_S = 0.2


class Spikes:
    def __init__(self) -> None:
        self._last_spike_at = -math.inf
        self._forms: list[str] = []

    def note(self, forms: Sequence[str]) -> None:
        """Update the spike detection from one group of posts. `forms` has the form's name for each post."""
        if len(forms) >= _SPIKE_POSTS:
            self._last_spike_at = time.monotonic()
            self._forms = [form for form, posts in Counter(forms).items() if posts >= _SHARE * len(forms)]

    def is_on(self) -> bool:
        return time.monotonic() - self._last_spike_at < _LASTS_S

    def forms(self) -> list[str]:
        """The forms in the spike. Their posts are marked `in_spike`, and the relay takes other posts first."""
        return self._forms if self.is_on() else []

    async def give_way(self) -> None:
        """Pause a long task between two of its steps, until the spike ends or for a second at most."""
        until = time.monotonic() + 1
        while self.is_on() and time.monotonic() < until:
            await asyncio.sleep(_LASTS_S)
