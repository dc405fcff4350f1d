"""From what an operator has typed to a person's submissions."""

from dataclasses import dataclass
from functools import partial

from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.contacts.identity import identities, own_address, own_phone, sought
from forebay.ledger import Ledger
from forebay.ledger.people.identities import Identified, Identities
from forebay.model.errors import ConfigError
from forebay.model.submissions import Submission


@dataclass(frozen=True)
class Wanted:
    """A person, or one submission."""

    key: bytes  # names it while it is being erased
    hashes: list[bytes]
    ids: list[str]
    identity: str | None = None  # the address or number

    @classmethod
    def person(cls, config: Config, ledger: Ledger, text: str) -> "Wanted":
        if not (spellings := sought(text, config.forms.values())):
            raise ConfigError("expected an e-mail address or a phone number, such as ana@example.com or +442079460958")
        hashes = [each for spelling in spellings for each in ledger.keys.typed_any_way(spelling)]
        return cls(ledger.keys.person(spellings[0]), hashes, [], spellings[0].lower())

    @classmethod
    def submission(cls, ledger: Ledger, submission_id: str) -> "Wanted":
        return cls(ledger.keys.hash("submission", submission_id.encode()), [], [submission_id])


def index_of(config: Config, ledger: Ledger) -> Identities:
    return Identities(ledger, partial(_identify, config))


def _identify(config: Config, stored: Submission) -> Identified:
    form = config.forms.get(stored.form) or Form.model_construct(destinations=(), public=False)
    data = stored.data
    return Identified(stored.email or own_address(data, form), own_phone(data, form), identities(data, form))
