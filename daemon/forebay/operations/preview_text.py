"""Words a preview's report, for the command line and the console."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from forebay.model import exact_json
from forebay.operations.formatting import count, moment, printable
from forebay.operations.unanswered import describe_unanswered

_REASONS = {
    "when": "its `when` condition is false",
    "no_consent": "its consent_field is not ticked",
    "opted_out": "the person has opted out",
    "per_address": "the address has had as much mail as per_address allows",
    "after": "an earlier destination is suppressed or cancelled",
    "not_listed": "its form does not list this destination",
}


def parts_of(request: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Flatten a request into (name, text) pairs, such as ("fields.company", "Acme")."""
    for name, part in request.items():
        if isinstance(part, dict):
            yield from parts_of(part, f"{prefix}{name}.")
        elif part not in (None, ""):
            yield (
                prefix + name,
                part.replace("\r\n", "\n").rstrip("\n") if isinstance(part, str) else exact_json.dumps(part).decode(),
            )


def _verdict(shown: Mapping[str, Any]) -> str:
    """One sentence about a preview's outcome."""
    reason = _REASONS.get(shown["reason"], shown["reason"])
    match shown["outcome"]:
        case "sent" if shown["awaits"]:
            return f"Would be sent, with the results of {' and '.join(shown['awaits'])}, which are not known yet."
        case "sent":
            return "Would be sent."
        case "waits":
            return f"Would wait: {reason}."
        case outcome:
            return f"Would be {outcome}: {reason}."


def lines_of(row: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A submission's preview as (mark, line) pairs. With a proposal, "-" marks an old line and "+" a new one."""

    def lines(shown: Mapping[str, Any]) -> dict[str, list[str]]:
        parts = {
            name: f"{name}: {text}".replace("\n", "\n  ").split("\n") for name, text in parts_of(shown["request"] or {})
        }
        return {"outcome": [_verdict(shown)]} | parts

    old, marked = lines(row), list[tuple[str, str]]()
    new = lines(row["proposed"]) if "proposed" in row else old
    for name in old | new:
        before, after = old.get(name, []), new.get(name, [])
        if before == after and name in row.get("changes", ()):  # only the masked values differ
            marked += [*(("-", line) for line in before), *(("+", line) for line in after)]
            continue
        for kind, a, b, c, d in difflib.SequenceMatcher(None, before, after).get_opcodes():
            marked += [(" " if kind == "equal" else "-", line) for line in before[a:b]]
            marked += [("+", line) for line in after[c:d] if kind != "equal"]
    return marked


def conclusions(report: Mapping[str, Any]) -> list[str]:
    """The sentences that sum up a preview."""
    rows, examined = report["submissions"], count(len(report["submissions"]), "submission", "submissions")
    if not report["forms"]:
        found = [f"No form lists {report['destination']}. Name a form to preview its submissions."]
    elif not rows:
        found = [f"No stored submission to {' or '.join(report['forms'])} matches."]
    elif "changed" in report:
        found = [f"The proposed configuration changes {report['changed']:,} of the newest {examined}."]
    else:
        words = {"sent": "be sent", "suppressed": "be suppressed", "waits": "wait", "rejected": "be rejected"}
        outcomes = ", ".join(f"{number:,} would {words[name]}" for name, number in report["outcomes"].items())
        found = [f"Of the newest {examined}, {outcomes}."]
    if differing := report.get("differs_in"):
        found.append(f"It differs in {', '.join(differing)}.")
    found += map(describe_unanswered, report["never_answered"])
    found += (f"Warning: {each}" for each in report.get("warnings", ()))
    if not_applied := report.get("not_applied"):
        found.append(f"These keep their current values in this preview: {', '.join(not_applied)}.")
    return found


def as_text(report: Mapping[str, Any]) -> str:
    sections = []
    for row in report["submissions"]:
        if row.get("changes", True):
            heading = f"{row['id']}  {row['form']}  {moment(row['received_at'])}"
            sections.append([heading, *(f"{mark} {line}" for mark, line in lines_of(row))])
    return printable("\n\n".join(map("\n".join, [*sections, conclusions(report)])))
