"""Running a connector without the database, as `check --live` and the dry run of an import may."""

from forebay.model.outcomes import Withheld


class NoVault:
    """A secret store that refuses all access.

    Using a refresh token may rotate it, and without the database the new token could not be stored.
    """

    async def get(self, name: str) -> str | None:
        raise Withheld("a refresh token can be tried only after `forebay serve` has set up the database")

    async def put(self, name: str, secret: str) -> None:
        await self.get(name)
