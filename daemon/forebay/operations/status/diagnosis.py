"""The findings about one destination: whether its leads are getting through and, if not, why."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from forebay.config.units import format_duration
from forebay.ledger.reports.activity import MOST_COUNTED
from forebay.ledger.reports.queries import Row
from forebay.model.findings import Finding, Link, Severity
from forebay.model.outcomes import Forbidden, Scope, Unauthorized
from forebay.model.states import Gate, Reason
from forebay.operations.formatting import ago, count, moment, pace, roughly
from forebay.operations.status.bottleneck import Limit

BAD, WARN, GOOD = Severity

_RECENT_DEATH = timedelta(hours=1)
_OUTRUN_BY = 1.1
_HELD_UP = "Leads are held up"

# Each remedy names the deliveries that it is for, because a destination's dead deliveries may have several reasons.
REMEDIES: dict[str, str] = {
    Reason.REJECTED: "For rejected deliveries, fix the mapping and reload, or edit the lead; then replay.",
    Reason.UNAUTHORIZED: "For unauthorized deliveries, correct the credentials and reload; then replay.",
    Reason.ATTEMPTS: "Replay the deliveries that failed on every attempt once the destination accepts them.",
    Reason.EXPIRED: "Replay the deliveries that waited longer than max_age, if they are still wanted.",
    Reason.UNCLEAR: "An unclear delivery may have arrived. Check at the destination, then decide on each one.",
}


def deliveries_link(destination: str, state: str) -> Link:
    if state == "dead":
        return Link(f"See what is dead at {destination}", f"/dead?destination={destination}")
    return Link(f"See what is waiting at {destination}", f"/submissions?destination={destination}&state={state}")


class DestinationCheck:
    """Finds one destination's problems.

    `row` is the destination's part of the status report, and `account` is its integration's part.
    """

    def __init__(self, name: str, row: Row, account: Row, alert_window_s: float) -> None:
        self._name = name
        self._row = row
        self._account = account
        self._integration: str = row["integration"] or ""
        self._limit: Limit = account.get("limited_by", Limit.NO_OWNER)
        self._alert_window = timedelta(seconds=alert_window_s)

    def run(self) -> tuple[Finding, list[Finding]]:
        """Returns the finding that is shown as the destination's state, and all the destination's problems."""
        causes = list(self._causes()) or [self._speed()]
        state = min(causes, key=lambda each: list(Severity).index(each.severity))
        if self._limit is Limit.PAUSED:
            state = causes[0]  # the operator needs to see that the pause took effect
        problems = [each for each in causes if each.severity is not GOOD]
        if late := self._late(state):
            state = replace(state, severity=BAD)
        return state, [*problems, *filter(None, [late, self._outrun(), self._blocked()])]

    def _causes(self) -> Iterator[Finding]:
        """Yield the findings that could be the destination's state. At equal severity, the earliest is chosen."""
        if not self._integration:
            yield self._not_configured()
        elif self._limit.stops_all and not (self._limit is Limit.BREAKER and self._row["outage"]):
            yield self._speed()
        checks = (self._outage(), self._no_worker(), self._needs_setting(), self._deaths(), self._failures())
        yield from filter(None, checks)

    def _finding(self, severity: Severity, text: str, advice: str = "", *, see: str = "", **more: Any) -> Finding:
        """Build a finding for this destination. With `see`, its console link lists the deliveries in that state."""
        name = self._name
        link = deliveries_link(name, see) if see else Link(f"See {name}", f"/destinations/{name}")
        usual: dict[str, Any] = {
            "subject": name,
            "destinations": (name,),
            "integration": self._integration,
            "link": link,
        }
        return Finding(severity=severity, text=text, advice=advice, **usual | more)

    def _not_configured(self) -> Finding:
        text = f"This configuration sends nothing to {self._name}."
        advice = "Add the destination again, name it in previous_names, or cancel its deliveries."
        see = "pending" if self._row["pending"] else "dead"
        return self._finding(BAD, text, advice, label="not configured", headline=_HELD_UP, see=see)

    def _speed(self) -> Finding:
        limit, subject = self._limit, self._integration
        if (opens_at := self._row["opens_at"]) and not limit.stops_all:
            advice = f"Delivery continues at {moment(opens_at)} ({ago(opens_at)})."
            return self._finding(GOOD, f"{self._name} is outside its hours.", advice, label="outside its hours")
        if limit in (Limit.NOTHING, Limit.WAITING) and self._row["waiting_for"].get(Gate.PARTITION):
            advice = "Each partition goes as fast as partition_rate, partition_concurrency and its cooldown allow."
            label = "at its partitions' limits"
            return self._finding(GOOD, f"{self._name} is {label}.", advice, label=label)
        if limit is Limit.WAITING and not self._row["backlog"]:  # the waiting deliveries are another destination's
            limit = Limit.NOTHING
        if limit is Limit.PAUSED:
            severity, headline, text = WARN, "Delivery is paused", f"{subject} is paused."
        else:
            severity = BAD if limit.stops_all else GOOD if limit in (Limit.NOTHING, Limit.QUOTA) else WARN
            headline, text = _HELD_UP if limit.stops_all else "Delivery is slow", f"{subject}: {limit.label}."
        return self._finding(severity, text, limit.advice, subject=subject, label=limit.label, headline=headline)

    def _outage(self) -> Finding | None:
        if not (outage := self._row["outage"]):
            return None
        subject = self._integration if self._account["breaker"] == "open" else self._name
        outcome = self._row["failing"] and self._row["failing"]["outcome"]
        if outage["scope"] == Scope.ACCOUNT or outcome == Unauthorized.name:
            label, headline, fault = "credentials refused", "Credentials are refused", "refuses the credentials"
            advice = "This needs your action. Put a working key in the configuration, and reload."
        elif outcome == Forbidden.name:
            label, headline, fault = "refusing", _HELD_UP, "is refusing deliveries"
            advice = (
                "Open a waiting lead in the console to read the reply. Then fix the account's rights, or the mapping."
            )
        else:
            label, headline, fault = "API down", "The API is down", "is down"
            advice = "Check the API's status page. Forebay probes the API, and delivery resumes once it answers."
        text = f"{subject} {fault}: {outage['cause']}, {_since(outage['since'])}. Leads wait, and use no attempts."
        alert = "breaker_open" if self._row["backlog"] else None
        return self._finding(
            BAD, text, advice, subject=subject, alert=alert, label=label, headline=headline, see="pending"
        )

    def _no_worker(self) -> Finding | None:
        if not (workers := self._account.get("jobs", {}).get(self._name)) or workers["connected"]:
            return None
        backlog = self._row["backlog"]
        text = f"{self._name} has no worker. {count(backlog, 'job is', 'jobs are')} waiting, and no attempts are used."
        severity, alert, see = (BAD, "no_worker", "pending") if backlog else (WARN, None, "")
        advice, headline = "Start one with `forebay work`.", "No worker is connected"
        return self._finding(severity, text, advice, alert=alert, label="no worker", headline=headline, see=see)

    def _needs_setting(self) -> Finding | None:
        if not (reasons := self._row["needs_setting"]):
            return None
        text = " ".join(f"{count(number)} to {self._name}: {reason}." for reason, number in reasons.items())
        advice, headline = "Delivery continues after a reload.", "Leads are waiting for a setting"
        return self._finding(
            BAD, text, advice, alert="needs_setting", label="needs a setting", headline=headline, see="pending"
        )

    def _deaths(self) -> Finding | None:
        """Return a finding about the destination's dead deliveries, if it has any.

        One dead delivery may be that lead's fault. Two with no later success are more likely the destination's fault.
        """
        if not (deaths := self._row["deaths"]):
            return None
        age, cause = datetime.now(UTC) - deaths["last_at"], deaths["cause"] or deaths["reason"]
        # Old dead letters do not keep the alert firing, because a constant alert would hide new dead letters.
        alert = "dead_letters" if age < self._alert_window else None
        is_refusal = deaths["reason"] in (Reason.REJECTED, Reason.UNAUTHORIZED)
        verb, label = ("rejected", "rejecting") if is_refusal else ("left undelivered", "not delivering")
        if deaths["reason"] == Reason.UNCLEAR:
            verb, label = "left unconfirmed", "not confirming"
        if deaths["count"] > 1:
            unclear = "they" if deaths["unclear"] == deaths["count"] else f"{deaths['unclear']} of them"
            fate = f"but {unclear} may have arrived" if deaths["unclear"] else "and none arrived"
            text = f"{_many(deaths['count'])} to {self._name} died, {fate}, {_since(deaths['since'])}"
            severity, headline = BAD, f"Leads are being {verb}"
        elif deaths["count"] or alert or age < _RECENT_DEATH:
            text = f"{self._name} has {self._row['dead']:,} dead. The latest died at {moment(deaths['last_at'])}"
            severity, label, headline = WARN, "some dead", f"Some leads were {verb}"
        else:
            return None
        advice = f"{REMEDIES.get(deaths['reason'], '')} `forebay dead {self._name}` lists them.".strip()
        return self._finding(
            severity, f"{text}: {cause}.", advice, alert=alert, label=label, headline=headline, see="dead"
        )

    def _failures(self) -> Finding | None:
        if not (failing := self._row["failing"]) or self._row["outage"]:  # an outage already explains the failures
            return None
        text = f"{_many(failing['count'])} to {self._name} failed, {_since(failing['since'])}: {failing['cause']}."
        advice = "Each is retried, with longer waits. Open one in the console to read the reply."
        if failing["count"] > 1 and failing["unbroken_since"] == failing["since"]:
            return self._finding(BAD, text, advice, label="failing", headline="Leads are failing", see="pending")
        return self._finding(WARN, text, advice, label="some failing", headline="Some leads are failing", see="pending")

    def _late(self, state: Finding) -> Finding | None:
        row = self._row
        if not row["target_s"] or row["oldest_age_s"] <= row["target_s"]:
            return None
        text = (
            f"{self._name} has {count(row['backlog'])} waiting, the oldest for {roughly(row['oldest_age_s'])}; "
            f"its target is {format_duration(row['target_s'])} ({state.label})."
        )
        # A state that is not a problem has no finding of its own in the list, so its advice is given here.
        advice, headline = (state.advice, _HELD_UP) if state.severity is GOOD else ("", state.headline)
        return self._finding(BAD, text, advice, alert="late", label="late", headline=headline, see="pending")

    def _outrun(self) -> Finding | None:
        arrival, service = self._row["arrival_per_s"], self._row["service_per_s"]
        if self._row["eta_s"] is not None or not arrival > _OUTRUN_BY * service > 0:
            return None
        text = f"{self._name} is receiving {pace(arrival)} and delivering {pace(service)}."
        return self._finding(WARN, text, alert="outrun", label="falling behind")

    def _blocked(self) -> Finding | None:
        if not (number := self._row["blocked"]):
            return None
        earlier = self._row["blocked_by"]
        text = f"{count(number)} to {self._name}: waiting for {earlier}, which is dead."
        return self._finding(WARN, text, label="blocked", link=deliveries_link(earlier, "dead"))


def _since(at: datetime) -> str:
    return f"since {moment(at)} ({ago(at)})"


def _many(number: int) -> str:
    return count(number) if number < MOST_COUNTED else f"{MOST_COUNTED} or more deliveries"
