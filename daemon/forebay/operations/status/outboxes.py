"""What the running instances report about each outbox."""

from collections.abc import Mapping, Sequence
from typing import Any

from forebay.ledger.reports.queries import Row
from forebay.operations.formatting import count


def outbox_states(instances: Sequence[Row]) -> dict[str, Row]:
    """Where instances differ, the worst of their reports."""
    reports = [pair for each in instances for pair in each["broker"].get("outboxes", {}).items()]
    return dict(sorted(reports, key=lambda pair: (pair[0], bool(pair[1]["fault"]), pair[1]["set_aside"])))


def outbox_troubles(report: Mapping[str, Any]) -> dict[str, str]:
    """A sentence for each outbox that has rows which cannot be moved."""
    found = {}
    for name, each in report["outboxes"].items():
        if each["fault"]:
            found[name] = f"The outbox {name} cannot be used ({each['fault']}). Its rows wait in their table."
        elif first := each["first"]:
            rows = count(each["set_aside"], "row", "rows")
            found[name] = f"The outbox {name} has {rows} set aside. Row {first['id']}: {first['cause']}"
    return found
