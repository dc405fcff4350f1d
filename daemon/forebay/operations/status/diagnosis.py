"""Whether leads are getting through and, if not, why and what would help. Every front tells it in these words."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from forebay.config.units import format_duration
from forebay.ledger.reports.activity import MOST_COUNTED
from forebay.ledger.reports.queries import Row
from forebay.model.outcomes import Forbidden, Scope, Unauthorized
from forebay.model.states import Reason
from forebay.operations.formatting import ago, count, moment, roughly
from forebay.operations.status.bottleneck import Limit

_DEATH_IS_NEWS_FOR = timedelta(hours=1)
_QUIET_AFTER = timedelta(hours=1)

REMEDIES: dict[str, str] = {
    Reason.REJECTED: "The API or a template refused them. Mend the mapping and reload, or edit the lead; then replay.",
    Reason.UNAUTHORIZED: "The API refused the credentials. Correct them and reload, then replay.",
    Reason.ATTEMPTS: "They failed on every attempt. Replay once the API takes them.",
    Reason.EXPIRED: "They waited longer than max_age. Replay them if they are still wanted.",
    Reason.UNCLEAR: "They may have arrived. Look at the destination, then decide on each.",
}


class Tone(StrEnum):
    """The worst is first."""

    BAD = "bad"
    WARN = "warn"
    GOOD = "good"


@dataclass(frozen=True)
class Diagnosis:
    """Of one destination."""

    tone: Tone
    label: str
    problem: str  # a headline, to which " at" and names are added
    detail: str
    advice: str
    see: str | None = None  # the state of the deliveries that are worth a look


def diagnose(name: str, each: Row, account: Row) -> Diagnosis:
    """`each` is a destination's part of the status, and `account` its integration's."""
    if not each["integration"]:
        detail = f"This configuration sends nothing to {name}."
        advice = "Put it back, name it in previous_names, or cancel what it holds."
        see = "pending" if each["pending"] else "dead"
        return Diagnosis(Tone.BAD, "not configured", "Leads are held up", detail, advice, see)
    limit = account.get("limited_by", Limit.NO_OWNER)
    found = _of_limit(name, each, limit)
    if limit is Limit.BREAKER or not limit.stops_all:
        found = outage(name, each, account) or no_worker(name, each, account) or _of_failures(name, each) or found
    if each["target_s"] and each["oldest_age_s"] > each["target_s"]:
        waited, target = roughly(each["oldest_age_s"]), format_duration(each["target_s"])
        late = f"The oldest for {name} has waited {waited}; the target is {target}."
        problem = "Leads are held up" if found.tone is Tone.GOOD else found.problem
        return replace(found, tone=Tone.BAD, problem=problem, detail=f"{found.detail} {late}")
    return found


def verdict(report: Mapping[str, Any], *, has_warnings: bool) -> tuple[Tone, str]:
    """The tone of the whole, and one line for it."""
    if report["database_fault"]:
        return Tone.BAD, "Delivery has stopped"
    if troubled := troubles(report):
        worst = next(iter(troubled))
        names = [name for each, named in troubled.items() if each.problem == worst.problem for name in named]
        return worst.tone, f"{worst.problem} at {', '.join(names)}"
    if has_warnings:
        return Tone.WARN, "Something needs a look"
    times = (each["last_delivered_at"] for each in report["destinations"].values())
    latest = max(filter(None, times), default=None)
    if not latest:
        return Tone.GOOD, "Nothing has been delivered yet"
    if datetime.now(UTC) - latest > _QUIET_AFTER:
        return Tone.GOOD, f"Nothing is held up; the last delivery was {ago(latest)}"
    return Tone.GOOD, "Leads are flowing"


def troubles(report: Mapping[str, Any]) -> dict[Diagnosis, list[str]]:
    """Each with the destinations that have it; the worst first."""
    found: dict[Diagnosis, list[str]] = {}
    for name, each in report["destinations"].items():
        if each["diagnosis"] and each["diagnosis"].tone is not Tone.GOOD:
            found.setdefault(each["diagnosis"], []).append(name)
    return dict(sorted(found.items(), key=lambda each: list(Tone).index(each[0].tone)))


def outage(name: str, each: Row, account: Row) -> Diagnosis | None:
    if not (stopped := each["outage"]):
        return None
    subject = each["integration"] if account["breaker"] == "open" else name
    facts = f"{stopped['cause']}, {_since(stopped['since'])}. Leads wait, and spend no attempts."
    outcome = each["failing"] and each["failing"]["outcome"]
    if stopped["scope"] == Scope.ACCOUNT or outcome == Unauthorized.name:
        advice = "It will not mend by itself. Put a working key in the configuration, and reload."
        detail = f"{subject} refuses the credentials: {facts}"
        return Diagnosis(Tone.BAD, "credentials refused", "Credentials are refused", detail, advice, "pending")
    if outcome == Forbidden.name:
        advice = "Reveal a waiting lead to read the reply. Then mend the account's rights, or the mapping and reload."
        detail = f"{subject} is refusing deliveries: {facts}"
        return Diagnosis(Tone.BAD, "refusing", "Leads are held up", detail, advice, "pending")
    advice = "Look at the API's own status. It is probed, and delivery goes on by itself once it answers."
    return Diagnosis(Tone.BAD, "API down", "The API is down", f"{subject} is down: {facts}", advice, "pending")


def no_worker(name: str, each: Row, account: Row) -> Diagnosis | None:
    if not (workers := account.get("jobs", {}).get(name)) or workers["connected"]:
        return None
    detail = f"{name} has no worker. {count(each['backlog'], 'job is', 'jobs are')} waiting, at no cost."
    tone, see = (Tone.BAD, "pending") if each["backlog"] else (Tone.WARN, None)
    return Diagnosis(tone, "no worker", "No worker is connected", detail, "Start one with `forebay work`.", see)


def _of_failures(name: str, each: Row) -> Diagnosis | None:
    """One failure may be its lead's own. Two with no success after them are likelier the destination's."""
    deaths, failing = each["deaths"], each["failing"]
    cause, remedy, is_refusal = "", "", False
    if deaths:
        cause, remedy = deaths["cause"] or deaths["reason"], REMEDIES.get(deaths["reason"], "")
        is_refusal = deaths["reason"] in (Reason.REJECTED, Reason.UNAUTHORIZED)
    verb = "rejected" if is_refusal else "left undelivered"
    if deaths and deaths["count"] > 1:
        detail = f"{_many(deaths['count'])} to {name} died, and none arrived, {_since(deaths['since'])}: {cause}."
        label = "rejecting" if is_refusal else "not delivering"
        return Diagnosis(Tone.BAD, label, f"Leads are being {verb}", detail, remedy, "dead")
    if failing:
        detail = f"{_many(failing['count'])} to {name} failed, {_since(failing['since'])}: {failing['cause']}."
        advice = "Each is tried again, with longer waits. Reveal one to read the reply."
        if failing["count"] > 1 and failing["unbroken_since"] == failing["since"]:
            return Diagnosis(Tone.BAD, "failing", "Leads are failing", detail, advice, "pending")
        return Diagnosis(Tone.WARN, "some failing", "Some leads are failing", detail, advice, "pending")
    if deaths and (deaths["count"] or datetime.now(UTC) - deaths["last_at"] < _DEATH_IS_NEWS_FOR):
        detail = f"{name} has {each['dead']:,} dead. The latest died at {moment(deaths['last_at'])}: {cause}."
        return Diagnosis(Tone.WARN, "some dead", f"Some leads were {verb}", detail, remedy, "dead")
    return None


def _of_limit(name: str, each: Row, limit: Limit) -> Diagnosis:
    subject = each["integration"]
    if limit is Limit.PAUSED:
        return Diagnosis(Tone.WARN, limit.label, "Delivery is paused", f"{subject} is paused.", limit.advice)
    if limit is Limit.WAITING and not each["backlog"]:  # it is another destination's work that waits
        limit = Limit.NOTHING
    tone = Tone.BAD if limit.stops_all else Tone.GOOD if limit in (Limit.NOTHING, Limit.QUOTA) else Tone.WARN
    problem = "Leads are held up" if limit.stops_all else "Delivery is slow"
    return Diagnosis(tone, limit.label, problem, f"{subject}: {limit.label}.", limit.advice)


def _since(at: datetime) -> str:
    return f"since {moment(at)} ({ago(at)})"


def _many(number: int) -> str:
    return count(number) if number < MOST_COUNTED else f"{MOST_COUNTED} or more deliveries"
