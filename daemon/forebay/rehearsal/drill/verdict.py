"""Compares what the simulators received with the submissions that Forebay accepted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from forebay.config.settings import Config
from forebay.ledger.reports.queries import Row
from forebay.model.states import Reason
from forebay.rehearsal.drill.stand_ins import StandIn
from forebay.rehearsal.meter import peak


@dataclass(frozen=True)
class Lead:
    form: str
    email: str


@dataclass
class Verdict:
    sent: int
    accepted: int
    delivered: int = 0
    held: int = 0
    left_unclear: int = 0  # calls that got a 504 or a 502; Forebay may rightly hold their deliveries for an operator
    lost: int = 0
    doubled: int = 0
    peaks: list[dict[str, object]] = field(default_factory=list)
    recovered_in_s: float | None = None
    failures: list[str] = field(default_factory=list)

    def count_deliveries(
        self, config: Config, stand_ins: Mapping[str, StandIn], leads: Mapping[str, Lead], dead: Sequence[Row]
    ) -> None:
        """Count the delivered, held, lost and doubled leads. `leads` is keyed by submission id.

        A dead delivery counts as lost unless it is held because its outcome is unclear, since an outage must never make
        a delivery fail permanently.
        """
        held_at: Counter[str] = Counter()
        for name, destination in config.destinations.items():
            arrivals = stand_ins[destination.integration].arrivals(name)
            died = [row for row in dead if row["destination"] == name]
            held = {leads[row["submission_id"]].email for row in died if row["reason"] == Reason.UNCLEAR}
            expected = {lead.email for lead in leads.values() if name in config.forms[lead.form].destinations} - held
            lost, doubled = len(expected - arrivals.keys()), sum(times - 1 for times in arrivals.values())
            held_at[destination.integration] += len(held)
            self.delivered += len(expected) - lost
            self.lost += lost
            self.doubled += doubled
            if lost:
                reasons = sorted({row["reason"] for row in died} - {Reason.UNCLEAR})
                self.failures.append(f"{name}: {lost} lost" + (f" (dead: {', '.join(reasons)})" if reasons else ""))
            if doubled:
                self.failures.append(f"{name}: {doubled} doubled")
        self.held = held_at.total()
        for name, count in held_at.items():
            integration = config.integrations[name]
            if count > integration.concurrency * integration.deliveries_per_call + self.left_unclear:
                self.failures.append(
                    f"{name}: {count} held, which is more than the kill and the unclear replies explain"
                )

    def count_calls(self, config: Config, stand_ins: Mapping[str, StandIn]) -> None:
        for name, integration in config.integrations.items():
            times = stand_ins[name].call_times()
            for rate in integration.rate:
                most = peak(times, rate.window_s)
                self.peaks.append({"integration": name, "quota": str(rate), "peak": most})
                if most > rate.calls:
                    self.failures.append(f"{name}: {most} calls in one window, against a quota of {rate}")
