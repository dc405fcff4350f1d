"""Finds the submissions that are from a person, and those that only name the person in a field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, Self

from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.contacts.identity import UNKNOWN_FORM, is_from, sought, with_current_person, without_identities
from forebay.ledger import Ledger
from forebay.ledger.people.identities import Identities, Indexed
from forebay.model import exact_json
from forebay.model.addresses import address_in
from forebay.model.errors import ConfigError
from forebay.model.phones import national_spellings, phone_in, written_number
from forebay.model.submissions import Submission


@dataclass(frozen=True)
class Wanted:
    """A person, or some submissions that were named by their ids."""

    hashes: Sequence[bytes] = ()  # hashes of every spelling of the person's e-mail address or phone number
    ids: Sequence[str] = ()
    identity: str | None = None  # the person's e-mail address or phone number

    @classmethod
    def person(cls, config: Config, ledger: Ledger, text: str) -> Self:
        if not (spellings := sought(text, config.forms.values())):
            raise ConfigError("expected an e-mail address or a phone number, such as ana@example.com or +442079460958")
        hashes = [each for spelling in spellings for each in ledger.keys.all_person_hashes(spelling)]
        return cls(hashes, identity=spellings[0].lower())


def hashes_to_search(config: Config, ledger: Ledger, text: str) -> list[bytes]:
    """The hashes for a search whose results a person will look through.

    A phone number without a country code is tried with every code. That could find someone else, so erasure and
    export use `Wanted.person` instead.
    """
    if address_in(text) or not (digits := written_number(text)) or digits.startswith(("+", "00")):
        return list(Wanted.person(config, ledger, text).hashes)
    import phonenumbers  # slow to import

    national = {digits, digits.lstrip("0")}  # most countries drop the leading zero after their code, but Italy keeps it
    spellings = {
        f"{plus}{code}{each}"
        for plus in ("+", "")
        for code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE
        for each in national
    }
    known = {phone_in(f"+{digits}", None), *(phone_in(text, form.country) for form in config.forms.values())}
    for phone in filter(None, known):
        spellings |= {phone, *national_spellings(phone)}
    return [ledger.keys.person(each) for each in {*spellings, *national, f"0{digits}"}]


class Mention(NamedTuple):
    """Someone else's submission, in which some fields hold the person's e-mail address or phone number."""

    fields: dict[str, list[str]]  # field name -> the person's values, in the submission and its earlier versions
    cleaned: Submission  # the submission with the person's values removed
    # The submission's earlier versions with the person's values removed, by the time when each version was replaced.
    cleaned_versions: dict[datetime, Submission]

    @property
    def may_be_theirs(self) -> bool:
        """Whether the person is one of several people who may have sent the submission."""
        kinds = {"email" if "@" in value else "phone" for values in self.fields.values() for value in values}
        return not kinds.isdisjoint(self.cleaned.undecided)


@dataclass
class Found:
    own: list[Indexed] = field(default_factory=list)  # the person's own submissions, oldest first
    mentions: list[Mention] = field(default_factory=list)


class Search:
    def __init__(self, ledger: Ledger, forms: Mapping[str, Form]) -> None:
        self._keys = ledger.keys
        self._index = Identities(ledger)
        self._forms = forms

    async def find(self, wanted: Wanted, *, lock: bool = False) -> Found:
        """Find the person's own submissions, with their follow-up jobs, and other submissions that mention the person.

        With `lock`, the submissions cannot be edited until the transaction ends.
        """
        ids = wanted.ids or await self._index.ever_holding(wanted.hashes)
        found = await self.classify(ids, wanted.hashes, lock=lock)
        parents, known = found.own, {each.id for each in found.own}
        while parents:
            # A follow-up job belongs to the same person as the job that submitted it, unless it identifies another
            # person.
            persons = {None, *(each.person for each in parents)}
            children = [
                each for each in await self._index.follow_ups([each.id for each in parents]) if each not in known
            ]
            parents = [each async for each in self._index.read(children, lock=lock) if each.person in persons]
            found.own += parents
            known.update(children)
        own_ids = {each.id for each in found.own}
        mentions = [each for each in found.mentions if each.cleaned.id not in own_ids]
        return Found(sorted(found.own, key=lambda each: each.id), mentions)

    async def classify(self, ids: Sequence[str], hashes: Sequence[bytes], *, lock: bool) -> Found:
        """Divide submissions into the person's own and other people's.

        With no `hashes`, all count as the person's own.
        """
        found = Found()
        async for each in self._index.read(ids, lock=lock):
            if not hashes or (each.submission is None and each.person in hashes):
                found.own.append(each)
            elif each.submission:
                if mention := self.mention_in(each.submission, hashes, each.versions):
                    found.mentions.append(mention)
                else:
                    found.own.append(each)
        return found

    def mention_in(
        self, stored: Submission, hashes: Sequence[bytes], versions: Mapping[datetime, Submission]
    ) -> Mention | None:
        """Find the person's values in someone else's submission. Returns None if the submission is the person's own."""
        form = self._forms.get(stored.form, UNKNOWN_FORM)
        fields: dict[str, list[str]] = {}

        def is_sought(identity: str) -> bool:
            return self._keys.person(identity) in hashes

        def cleaned(version: Submission) -> Submission:
            data, removed = without_identities(version.data, form, is_sought)
            for name, values in removed.items():
                fields[name] = list(dict.fromkeys(fields.get(name, []) + values))
            email, phone = (None if own and is_sought(own) else own for own in (version.email, version.phone))
            return replace(version, data_json=exact_json.dumps(data), email=email, phone=phone)

        current = with_current_person(stored, form)
        if is_from(current, form, is_sought):
            return None
        return Mention(fields, cleaned(current), {at: cleaned(version) for at, version in versions.items()})
