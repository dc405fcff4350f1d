"""Consents and opt-outs, and forwarding an opt-out to the CRMs and audiences that know the person."""

import asyncio

import orjson

from forebay.config.routing import crms
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.people.consent_log import ConsentLog, Proof
from forebay.ledger.people.opt_outs import OptOuts, Reach
from forebay.ledger.submissions.store import Submissions
from forebay.model.addresses import address_in
from forebay.model.answers import answer, as_text
from forebay.model.contacts import OPT_OUT_FORM, ConsentStatus, OptOut
from forebay.model.spelling import field_in
from forebay.model.states import Lane, State
from forebay.model.submissions import Entry, Submission

_NOT_ARRIVED = (State.DEAD, State.CANCELLED)


class Consent:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._config = config
        self._ledger = ledger
        self._opt_outs = OptOuts(ledger)
        self._log = ConsentLog(ledger)
        self._crms = crms(config.destinations)
        self._public_url = (config.server.public_url or "").rstrip("/")
        self._forms_with_texts = {name for name, form in config.forms.items() if form.texts != config.texts}

    async def opt_out(self, report: OptOut) -> bool:
        """Record and forward an opt-out. Returns whether the opt-out is new. This is safe to repeat after a failure."""
        if report.former is not None and not (await self.status(report.former)).opted_out:
            return False
        is_new = await self.record(report)
        await self.pass_on(report)
        return is_new

    async def record(self, report: OptOut) -> bool:
        """Stop marketing to the person. Returns whether the opt-out is new.

        Commit this before calling `pass_on`. Then a delivery that starts too late for `pass_on` to find it sees the
        opt-out itself.
        """
        return await self._opt_outs.opt_out(report)

    async def pass_on(self, report: OptOut) -> list[str]:
        """Queue the opt-out for each CRM that needs it, unless it is already there or queued.

        Returns the destination names.

        Nothing is sent if a CRM reports a known opt-out, because each poll reads back the opt-outs that Forebay sent.
        """
        from_crm = report.source in self._crms
        async with self._ledger.transaction() as ledger:
            opt_outs = OptOuts(ledger)
            if from_crm:
                await opt_outs.shown(report.email, report.source)
            if not (reach := await opt_outs.begin_sync(report.email, again=not from_crm)):
                return []
            revived, new = [], []
            for name, crm in self._crms.items():
                sent = [each for each in reach.deliveries if each.destination in crm.destinations]
                if name in reach.shown_by or any(each.state not in _NOT_ARRIVED for each in sent):
                    continue
                if sent and await opt_outs.revive(sent[-1]):
                    revived.append(sent[-1].destination)
                elif not sent and self._should_be_sent(name, reach, report):
                    new.append(crm.destinations[0])
            if new:
                fields = orjson.dumps({"email": report.email})
                await Submissions(ledger).store_alone(Entry(OPT_OUT_FORM, fields, report.email, tuple(new), Lane.LIVE))
        return sorted(revived + new)

    async def opt_in(self, email: str, source: str) -> bool:
        """Cancel the person's opt-out. Returns False if the person had not opted out."""
        return await self._opt_outs.opt_in(address_in(email) or email, source)

    def status(self, email: str) -> asyncio.Future[ConsentStatus]:
        return self._opt_outs.status(email)

    async def log_consent(self, person: str, submission: Submission, destination: str, field: str, text: str) -> None:
        """Record a consent with its proof, which outlives the submission. `text` is what the person agreed to."""
        source = submission.source or {}
        proof = Proof(
            text.strip() or None,
            as_text(answer(field_in(submission.data, field))),
            source.get("page"),
            source.get("ip"),
        )
        await self._log.add(person, submission, destination, field, proof)

    async def no_longer_shown(self, email: str, crm: str) -> None:
        await self._opt_outs.no_longer_shown(email, crm)

    def unsubscribe_url(self, email: str, form: str | None = None) -> str:
        """Build the person's unsubscribe link.

        If the form has its own `texts`, the link names it before the token, so the name survives a cut.
        """
        prefix = f"{form}/" if form in self._forms_with_texts else ""
        return f"{self._public_url}/unsubscribe/{prefix}{self._opt_outs.unsubscribe_token(email)}"

    def unsubscriber(self, token: str) -> str:
        """Return the e-mail address in an unsubscribe link's token.

        Raises `ValueError` or `LedgerFault` unless this deployment made the token.
        """
        return self._opt_outs.unsubscriber(token)

    def _should_be_sent(self, name: str, reach: Reach, report: OptOut) -> bool:
        """Whether the CRM called `name` should be sent this opt-out.

        A CRM gets an opt-out only for a person that it knows or is being sent. A mailing list also gets the opt-outs of
        other people, unless `report.spreads` is false. The user's own application gets every opt-out.
        """
        crm = self._crms[name]
        is_being_sent = any(each in reach.sending_to for each in crm.destinations)
        is_owed = crm.hears_all or (crm.is_mailing_list and report.spreads)
        return is_owed or name in reach.known_to or is_being_sent
