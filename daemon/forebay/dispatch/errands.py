"""An integration's owner runs the reads that `reconcile` and `check --live` ask of it."""

import asyncio
import time
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from forebay import connectors
from forebay.config.load import validate
from forebay.connectors.base import Connector, Finding, Job, Turn
from forebay.dispatch.background import Background
from forebay.dispatch.checks import check_integration
from forebay.dispatch.people import People
from forebay.errors import Away, ForebayError
from forebay.model import Interrupted

log = structlog.get_logger()

Json = dict[str, Any]


class Errands:
    def __init__(self, people: People, connector: Connector, background: Background) -> None:
        self._integration = background.gate.lease.integration
        self._config = people.config
        self._ledger = people.ledger
        self._people = people
        self._connector = connector
        self._background = background

    async def run_next(self) -> None:
        if not (errand := await self._ledger.errands.next_for(self._integration)):
            return
        errand_id, request = errand
        try:
            answer = await (self._check(**request) if "tables" in request else self._inspect(**request))
        except Away:
            raise
        except ForebayError as error:
            answer = {"error": str(error)}
        except Exception as error:
            log.exception("an errand crashed", integration=self._integration)
            answer = {"error": f"internal error: {type(error).__name__}"}
        # One that was cut short is left for the next owner.
        if not self._background.gate.stopping and time.monotonic() < self._background.gate.lease_deadline:
            await self._ledger.errands.answer(errand_id, answer)

    async def _check(self, tables: Json, path: str) -> Json:
        """It is the asker's file that is checked, which may be newer than this instance's."""
        config, name = validate(tables, Path(path)), self._integration
        destinations = config.destinations_of(name)
        async with aclosing(connectors.connect(config, name, self._ledger.vault)) as theirs:
            is_ours = (config.integrations[name], destinations) == (
                self._config.integrations[name],
                self._config.destinations_of(name),
            )
            connector = self._connector if is_ours else theirs
            checks = await check_integration(connector, destinations, self._background.run_now)
        return {"checks": [list(check) for check in checks]}

    async def _inspect(self, destination: str, keys: list[str]) -> Json:
        if destination not in self._config.destinations_of(self._integration):
            raise ForebayError("the instance that owns its integration does not know it")
        jobs = [Job(key, destination, each) for key, each in (await self._ledger.crosscheck.submissions(keys)).items()]
        results = await asyncio.gather(*map(self._inspect_one, jobs), return_exceptions=True)
        findings, unchecked = [], {}
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, Interrupted):
                unchecked[job.key] = result.outcome.cause
            elif isinstance(result, BaseException):
                raise result
            else:
                findings += [[job.key, *finding] for finding in result]
        return {"findings": findings, "unchecked": unchecked}

    async def _inspect_one(self, job: Job) -> list[Finding]:
        return await self._background.run(partial(self._look, job))

    async def _look(self, job: Job, turn: Turn) -> list[Finding]:
        directory, email = self._config.destinations[job.destination].directory, job.submission.email
        if not (directory and email):
            return await self._connector.inspect(job, turn)
        async with self._people.hold(email, directory, job, turn) as job.person:
            return await self._connector.inspect(job, turn)
