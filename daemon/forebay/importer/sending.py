"""Sends a file's items to the batch API, and waits for them to be delivered."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from forebay.client import Client, Item
from forebay.importer.items import CONTENT_ID
from forebay.importer.rows import BadRow
from forebay.intake.http.context import key_conflict

_POLL_S = 0.3
_CONFLICT = str(key_conflict())


@dataclass
class Tally:
    received: int = 0
    duplicates: int = 0
    batch_ids: list[str] = field(default_factory=list)  # only the batches that contain at least one new row


def send_items(
    client: Client,
    form: str,
    items: Iterable[tuple[int, Item] | BadRow],
    only: Sequence[str],
    reject: Callable[[BadRow], None],
    *,
    overwrite: bool,
    imported: Mapping[str, str],
) -> Tally:
    """Rows that cannot be read are sent too, with only their line and error, so that their batch lists them."""
    sent: deque[tuple[int, object]] = deque()  # (line number, item id) of each item that awaits its result

    def with_lines() -> Iterator[Item]:
        for each in items:
            line, item = (each.line, Item({}, error=each.error)) if isinstance(each, BadRow) else each
            item.line = line
            sent.append((line, item.id))
            yield item

    tally = Tally()
    for result in client.stream(form, with_lines(), only=only, overwrite=overwrite, imported=imported):
        line, item_id = sent.popleft()
        # If the item's id is a hash of its content, a conflict is a duplicate too: the two rows can differ only in the
        # spelling of column names or in empty cells.
        if result.status == "duplicate" or (result.error == _CONFLICT and str(item_id).startswith(CONTENT_ID)):
            tally.duplicates += 1
        elif result.status == "rejected":
            reject(BadRow(line, result.error or ""))
        else:
            tally.received += 1
            if result.batch_id and result.batch_id not in tally.batch_ids[-1:]:
                tally.batch_ids.append(result.batch_id)
    return tally


def follow(
    client: Client, batch_ids: Iterable[str], on_progress: Callable[[int], None]
) -> tuple[dict[str, Counter[str]], Counter[str]]:
    """Wait for the batches to finish, and count each destination's final states and the CRM values left unchanged.

    Batches are delivered in order, so only the oldest unfinished batch is polled.
    """
    ended: defaultdict[str, Counter[str]] = defaultdict(Counter)
    kept = Counter[str]()
    for batch_id in batch_ids:
        while True:
            asked_at = time.monotonic()
            batch = client.batch(batch_id)
            destinations = batch["destinations"]
            states = sum(map(Counter, destinations.values()), Counter[str]())
            unfinished = states["pending"] + states["sending"]
            on_progress(sum(each.total() for each in ended.values()) + states.total() - unfinished)
            if not unfinished:
                break
            time.sleep(max(_POLL_S, 10 * (time.monotonic() - asked_at)))
        for name, counts in destinations.items():
            ended[name] += Counter(counts)
        kept.update(batch.get("kept", {}))
    return ended, kept
