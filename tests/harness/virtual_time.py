"""An event loop on which every sleep ends at once, with its clock moved forward."""

import asyncio
import selectors

from forebay.model.clock import Clock


class _Selector(selectors.SelectSelector):
    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting for something other than time"
        self.now += timeout + 1e-9
        return []


def run_virtually(main):
    """Runs `main(clock)`."""
    selector = _Selector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(main(Clock(loop.time, loop.time)))
