"""The management routes for erasing and exporting one person."""

from typing import Annotated

from pydantic import Field

from forebay.ledger.reports.queries import Row
from forebay.operations.actions import privacy
from forebay.operations.arguments import Id, Text
from forebay.operations.context import Context, Role
from forebay.operations.declaration import BadArguments, operation

Who = Annotated[Text | None, Field(description="An e-mail address or a phone number.")]
OneSubmission = Annotated[Id | None, Field(description="Instead, one submission's id.")]


@operation(Role.ADMIN, route="POST /people/export")
async def export_person(context: Context, who: Who = None, id: OneSubmission = None) -> Row:
    """Export all that is held about a person."""
    return await privacy.export_person(context, _one_of(who, id), by_id=bool(id))


@operation(Role.ADMIN, route="POST /people/erase")
async def erase(context: Context, who: Who = None, id: OneSubmission = None) -> privacy.Erased:
    """Erase a person's data, and cancel what has not been delivered."""
    return await privacy.erase(context, _one_of(who, id), 20, by_id=bool(id))


def _one_of(who: str | None, submission_id: str | None) -> str:
    if (who is None) == (submission_id is None):
        raise BadArguments("Give either who or id")
    return who or submission_id or ""
