"""The objects that all of an instance's dispatchers share."""

from collections.abc import Awaitable, Callable
from copy import copy
from datetime import datetime
from functools import partial
from typing import Any

from forebay.broker import Broker
from forebay.broker.tunnels import Tunnels
from forebay.config.changes import snapshot
from forebay.config.settings import Config
from forebay.contacts.store import ContactStore
from forebay.dispatch.faults.restores import RestoreWatch
from forebay.dispatch.guards import Guards
from forebay.dispatch.owner_requests import Owners
from forebay.dispatch.scheduling.results import Predecessors
from forebay.dispatch.scheduling.rules import rules_of
from forebay.ledger import Ledger
from forebay.ledger.queue.claims import Claims
from forebay.ledger.submissions.store import Submissions
from forebay.tasks import Supervisor

# A function from intake that stores a destination's result, once, as a submission to a form, and returns the new id.
# Its last argument is the time at which the original submission was received.
Submit = Callable[[Config, Submissions, str, Any, datetime], Awaitable[str]]


def instance_service(instance: str) -> str:
    """The name of a tunnel service that does nothing. Connecting to it shows that the instance can be reached."""
    return f"instance {instance}"


class DispatchContext:
    """The configuration and the stores that an instance's dispatchers share.

    Each store combines many deliveries' reads or writes into one statement, which works only if it is shared.
    """

    def __init__(self, config: Config, ledger: Ledger, broker: Broker, supervisor: Supervisor, submit: Submit) -> None:
        self.ledger = ledger
        self.broker = broker
        self.supervisor = supervisor
        self.tunnels = Tunnels(broker.consuming, broker.publishing, broker.topology, ledger.keys, supervisor)
        self.claims = Claims(ledger)
        self.restores = RestoreWatch(ledger, broker, self.claims)
        self._submit, self._submissions = submit, Submissions(ledger)
        self._configure(config)

    def with_config(self, config: Config) -> "DispatchContext":
        """A copy for a reloaded configuration. Calls in flight keep the old context, and both share locks."""
        context = copy(self)
        context._configure(config)
        context.contacts.share_locks_with(self.contacts)
        return context

    def _configure(self, config: Config) -> None:
        self.config = config
        self.owners = Owners(config, self.tunnels)
        self.submit = partial(self._submit, config, self._submissions)
        self.contacts = ContactStore(config, self.ledger)
        self.guards = Guards(config, self.contacts, self.ledger, self.broker)
        self.predecessors = Predecessors(config, self.ledger)
        self.rules = rules_of(config, self.ledger.keys)
        # The settings behind each integration's limiter and connectors. A reload compares them to find what changed.
        self.made_from = {
            name: (snapshot(each), {key: snapshot(table) for key, table in config.destinations_of(name).items()})
            for name, each in config.integrations.items()
        }
