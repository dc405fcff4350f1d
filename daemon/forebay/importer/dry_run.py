"""An import's dry run: predicts what the import would do, with no daemon and no database."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing
from datetime import UTC, datetime
from typing import Any

from forebay.client import Item
from forebay.config.integrations import Integration
from forebay.config.routing import ancestors, blockers
from forebay.config.settings import Config
from forebay.dispatch.preview import Previewer
from forebay.importer.rows import BadRow
from forebay.intake.batches import item_entry
from forebay.intake.http.refusal import Refusal
from forebay.model.ids import new_id
from forebay.model.submissions import Submission
from forebay.operations.unanswered import Unanswered

_BULK_SHARE = 0.9  # imports may use 90% of a daily or other long quota; the rest is reserved for live leads


async def predict(
    config: Config,
    name: str,
    items: Iterable[tuple[int, Item] | BadRow],
    destinations: Sequence[str],
    reject: Callable[[BadRow], None],
) -> dict[str, Any]:
    """Render every row for every destination. Call `reject` for each row that would be refused or would fail."""
    rows, broken, columns, now, an_id = 0, 0, dict[str, Any](), datetime.now(UTC), new_id()
    examples, counts = dict[str, dict[str, Any]](), dict.fromkeys(destinations, 0)
    held, unanswered = 0, Unanswered(config, destinations)
    async with AsyncExitStack() as stack:
        # Each destination follows those that it comes after.
        in_order = sorted(destinations, key=lambda each: len(ancestors(each, config.destinations)))
        previewers = {each: await stack.enter_async_context(aclosing(Previewer(config, each))) for each in in_order}
        for each_row in items:
            if isinstance(each_row, BadRow):
                reject(each_row)
                continue
            line, item = each_row
            columns |= item.data
            try:
                entry = item_entry(
                    name,
                    config.forms[name],
                    config.limits,
                    {"id": item.id, "data": item.data, "delay": item.delay, "run_at": item.run_at},
                )
            except Refusal as refusal:
                reject(BadRow(line, str(refusal)))
                continue
            if entry.quarantine:
                rows, held = rows + 1, held + 1
                continue
            submission, problems, suppressed = Submission.of(entry, an_id, now), [], set[str]()
            unanswered.examine(submission.data)
            for destination, previewer in previewers.items():
                shown = await previewer.preview(submission, an_id)
                if shown.outcome == "suppressed" or suppressed.intersection(blockers(destination, config.destinations)):
                    suppressed.add(destination)
                elif shown.outcome == "sent" or shown.awaits:
                    counts[destination] += 1
                    if shown.request:
                        examples.setdefault(destination, shown.request)
                else:
                    where = ", where it would wait for a setting" if shown.outcome == "waits" else ""
                    problems.append(f"{destination}{where}: {shown.reason}")
            rows += 1
            if problems:
                broken += 1
                reject(BadRow(line, f"It would break at {'; at '.join(problems)}."))
    forecasts = {each: _forecast(config, each, counts, examples.get(each)) for each in destinations}
    return {
        "columns": list(columns),
        "rows": rows,
        "broken": broken,
        "quarantined": held,
        "never_answered": unanswered.report(),
        "destinations": forecasts,
    }


def least_duration_s(integration: Integration, deliveries: int) -> float | None:
    """Return the shortest time in which the quotas allow this many deliveries, or None if there is no quota.

    Calls are not spread evenly over a long quota window, so all of a window's calls can be made at the window's start.
    """
    calls = integration.calls_for(deliveries)
    paced = (calls / rate.per_second for rate in integration.paced_rates)
    counted = (
        max(math.ceil(calls / (rate.calls * _BULK_SHARE)) - 1, 0) * rate.window_s for rate in integration.counted_rates
    )
    return max((*paced, *counted), default=None)


def _forecast(config: Config, name: str, counts: dict[str, int], example: dict[str, Any] | None) -> dict[str, Any]:
    destination = config.destinations[name]
    sharing_its_quota = sum(counts.get(each, 0) for each in config.destinations_of(destination.integration))
    duration_s = least_duration_s(config.integrations[destination.integration], sharing_its_quota)
    return {
        "deliveries": counts[name],
        "duration_s": duration_s,
        "exceeds_max_age": (duration_s or 0) > destination.max_age,
        "example": example,
    }
