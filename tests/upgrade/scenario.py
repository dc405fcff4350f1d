"""One of everything that a release can store, and the checks that the present code opens it whole.

Each release adds a part, for what it was the first to store, and is tested with its own part and all earlier ones.
A part's `fill` runs against the release and returns notes on what it stored. Its `verify` needs only those notes, so
it can follow a real run or a restored snapshot.
"""

from dataclasses import dataclass

from tests.harness.waiting import eventually
from tests.upgrade import release, schema_004, schema_015
from tests.upgrade.schema_004 import NEW_KEY, OLD_KEY, SERVER

PARTS = {"004": schema_004.Part, "015": schema_015.Part}


@dataclass
class Scenario:
    parts: list

    @classmethod
    async def start(cls, stack, released):
        return cls([await part.start(stack) for schema, part in PARTS.items() if schema <= released.schema])

    async def fill(self, site, program):
        """Each part stops the release when it is done, and leaves its unfinished work paused."""
        notes, tables = {}, ""
        for part in self.parts:
            tables += part.tables()
            old = await release.start(site, program, tables, server=SERVER, secret_key=[NEW_KEY, OLD_KEY])
            notes |= await part.fill(site, old, program)
        return notes

    async def verify(self, site, notes):
        """Start the present code on what `fill` left, and take every stored item to its end."""
        tables = "".join(part.tables_afterwards() for part in self.parts)
        new = await site.start(tables, server=SERVER, secret_key=NEW_KEY)

        async def has_migrated_and_stopped_spooling():
            async with site.http.get(f"{new.url}/readyz") as reply:
                return await reply.text() == "ready\n"

        await eventually(has_migrated_and_stopped_spooling)
        for part in self.parts:
            await part.verify(site, new, notes)
        assert not new.events("lost messages requeued"), "no delivery had to wait for the sweeper"
