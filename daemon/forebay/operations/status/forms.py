"""The findings about a form: it has gone silent, or no longer posts a field that the configuration reads."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from forebay.config.fields_read import Use, uses_of
from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.config.units import format_duration
from forebay.ledger import Ledger
from forebay.ledger.submissions.recent import Recent
from forebay.model.answers import NO, YES, answer, as_text
from forebay.model.findings import Finding, Link, Severity
from forebay.model.spelling import is_quotable, is_typo_of, nearest_name, similarity, spelling
from forebay.model.submissions import Submission
from forebay.operations.formatting import ago
from forebay.operations.status.report import Status

BAD, WARN, GOOD = Severity

LATEST = 20  # a field is missing if this many submissions in a row lack it


async def form_findings(config: Config, ledger: Ledger, report: Status) -> AsyncIterator[Finding]:
    recent = Recent(ledger)
    for name, form in config.forms.items():
        last_at = report["received"].get(name, {}).get("last_at")
        if form.expect_every and await _is_silent(recent, name, form.expect_every, last_at, config.retention.ended):
            yield _silence(name, form.expect_every, last_at)
        if last_at and (uses := uses_of(form, config.destinations)):
            for finding in _as_findings(name, await _missing_fields(recent, name, form, uses)):
                yield finding


async def _is_silent(recent: Recent, form: str, period_s: float, last_at: datetime | None, retention_s: float) -> bool:
    since = datetime.now(UTC) - timedelta(seconds=period_s)
    if not (created_at := await recent.created_at(form)) or created_at > since:
        return False
    if not last_at or last_at < since:
        return True
    # Bots keep posting to a form that is broken for people, so quarantined posts do not count. The stored submissions
    # show that, unless retention has deleted some from the period.
    return period_s <= retention_s and not await recent.has_accepted(form, period_s)


def _silence(form: str, period_s: float, last_at: datetime | None) -> Finding:
    text = f"{form} has had no submission for {format_duration(period_s)}, its expect_every."
    if last_at and (datetime.now(UTC) - last_at).total_seconds() < period_s:
        text += " Posts that were quarantined do not count."
    elif last_at:
        text += f" The last post was {ago(last_at)}."
    advice, link = "Try the form on its page.", Link(f"See the submissions to {form}", f"/submissions?form={form}")
    return Finding(form, WARN, text, advice, "form_silent", headline="A form has gone silent", link=link)


class _Posted:
    """The fields of one submission, under the form's current `rename`."""

    def __init__(self, submission: Submission, form: Form) -> None:
        self.data = form.renamed(submission.data)
        self.by_spelling = {spelling(name): value for name, value in self.data.items()}
        self.is_imported = not submission.overwrites


class _Missing:
    """A field that the configuration reads and that the latest submissions lack, with the evidence for a mistake.

    A browser does not post an unticked checkbox, so absence alone proves nothing.
    """

    def __init__(self, uses: Sequence[Use], form: Form, latest: list[_Posted], earlier: list[_Posted]) -> None:
        self.uses, self.field, self.examined = uses, uses[0].field, len(latest)
        wanted = spelling(self.field)
        while earlier and wanted not in earlier[0].by_spelling:
            earlier = earlier[1:]  # keep the submissions up to the last that had the field
        held = [each.by_spelling[wanted] for each in earlier if wanted in each.by_spelling]
        # A name that was posted together with the field is not a new name for it.
        known = {name for each in earlier for name in each.by_spelling}
        unread = Counter(
            name
            for each in latest
            for name in each.data
            if spelling(name) not in known and not form.field_names.knows(name) and is_quotable(name)
        )
        self.nearest = nearest_name(self.field, unread)
        self.is_mistake = bool(self.nearest and is_typo_of(self.field, self.nearest))
        if not self.is_mistake and held and not any(each.is_imported for each in latest):
            new = {name: [each.data[name] for each in latest if name in each.data] for name in unread}
            self._compare(held, was_always_posted=len(held) == len(earlier), new=new)

    def _compare(self, held: list[Any], *, was_always_posted: bool, new: dict[str, list[Any]]) -> None:
        """Decide whether a field that used to be posted, with the values `held`, has been renamed or removed."""
        values = _texts(held)
        may_be_checkbox = len(values) == 1 or values <= {*YES, *NO}
        successors = [
            name
            for name, posted in new.items()
            if len(posted) > 1
            and (
                values & _texts(posted) or (was_always_posted and len(posted) == self.examined and not values & {*YES})
            )
        ]
        if successors:
            self.nearest = max(successors, key=lambda name: similarity(self.field, name))
        self.is_mistake = bool(successors) or (was_always_posted and (not may_be_checkbox or len(held) >= LATEST))

    def describe(self, form: str) -> str:
        places = ", ".join(dict.fromkeys(each.place(form) for each in self.uses))
        hint = f' Did you mean "{self.nearest}"?' if self.nearest else ""
        submissions = "the only submission" if self.examined == 1 else f"the last {self.examined} submissions"
        return f'"{self.field}" is absent from {submissions} to {form}, but is read by {places}.{hint}'


async def _missing_fields(recent: Recent, name: str, form: Form, uses: Iterable[Use]) -> list[_Missing]:
    submissions = await recent.newest(name, LATEST)
    latest, absent = [_Posted(each, form) for each in submissions], defaultdict(list)
    for use in uses:
        if not any(spelling(use.field) in each.by_spelling for each in latest):
            absent[spelling(use.field)].append(use)
    if not (absent and latest):
        return []
    is_full = len(latest) == LATEST
    earlier = [_Posted(each, form) for each in await recent.sample_before(submissions[-1], LATEST)] if is_full else []
    missing = (_Missing(each, form, latest, earlier) for each in absent.values())
    return [each for each in missing if is_full or each.is_mistake]


def _as_findings(form: str, missing: Sequence[_Missing]) -> Iterator[Finding]:
    """One finding for a form's likely mistakes, which fires an alert, and one for its other absent fields."""
    if mistakes := [each for each in missing if each.is_mistake]:
        decides = any(use.decides for each in mistakes for use in each.uses)
        yield replace(
            _finding(form, mistakes, BAD if decides else WARN, _remedy(form, mistakes)),
            alert="field_missing",
            label="missing a field",
            headline="Leads may be suppressed by mistake" if decides else "A form's field is missing",
        )
    others = [each for each in missing if not each.is_mistake]
    if doubts := [each for each in others if each.nearest and any(use.decides for use in each.uses)]:
        advice = f"{_remedy(form, doubts)} If the posted field is another one, list it in forms.{form}.types."
        yield _finding(form, doubts, WARN, advice)
    if notes := [each for each in others if each not in doubts]:
        advice = "That is to be expected of an optional field, such as a checkbox that nobody ticked."
        yield _finding(form, notes, GOOD, advice)


def _finding(form: str, missing: Sequence[_Missing], severity: Severity, advice: str) -> Finding:
    text = " ".join(each.describe(form) for each in missing)
    names = tuple(dict.fromkeys(use.destination for each in missing for use in each.uses if use.destination))
    link = Link(f"Preview {names[0]}", f"/destinations/{names[0]}/preview") if names else None
    return Finding(form, severity, text, advice, destinations=names, link=link)


def _remedy(form: str, missing: Sequence[_Missing]) -> str:
    steps = [f"Correct the name, or add the posted name to forms.{form}.rename, and reload."]
    for use in (use for each in missing for use in each.uses if use.destination):
        if use.decides:
            reason = "when" if use.setting == "when" else "no_consent"
            steps.append(
                f"`forebay replay {use.destination} --form {form} --reason {reason}` sends what was suppressed."
            )
        else:
            steps.append(f"`forebay resend {use.destination}` can correct what was already sent.")
    return " ".join(dict.fromkeys(steps))


def _texts(values: Iterable[Any]) -> set[str]:
    return {as_text(given).strip().lower() for value in values if (given := answer(value)) is not None}
