"""Seeing what a destination would be sent, and what a change of configuration would alter."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from typing import Annotated, Any

from pydantic import Field

from forebay.config import proposals
from forebay.config.fields_read import likely_mistakes
from forebay.config.load import FILLED_IN
from forebay.config.settings import Config
from forebay.connectors.net.exchanges import without
from forebay.contacts.identity import UNKNOWN_FORM
from forebay.dispatch.preview import Preview, Previewer
from forebay.ledger.queue.controls import Controls
from forebay.ledger.submissions.recent import Recent
from forebay.model.errors import ConfigError
from forebay.model.ids import new_id
from forebay.operations.arguments import LONGEST_PAGE, Filters, Name
from forebay.operations.config_schema import configuration_schema
from forebay.operations.context import Audit, Context, NotAllowed, Role, requires
from forebay.operations.declaration import BadArguments, Cli, Result, operation
from forebay.operations.formatting import count
from forebay.operations.names import require_forms, require_name
from forebay.operations.preview_text import as_text, parts_of
from forebay.operations.unanswered import Unanswered

SHOWN = 20
LONGEST_PROPOSAL = 256 << 10

_SEARCHED_FOR_VALUES = 1000


@operation(
    Role.READER,
    scoped=True,
    route="POST /destinations/{name}/preview",
    audit=Audit("previewed", "{what} at {destination}{how}"),
)
async def preview(
    context: Context,
    destination: Name,
    selection: Filters,
    limit: Annotated[
        int, Field(ge=1, le=LONGEST_PAGE, description="How many of the newest submissions."), Cli(default=SHOWN)
    ] = SHOWN,
    reveal: Annotated[bool, Field(description="Show the values. This is audited.")] = False,
    proposal: Annotated[
        str | None,
        Field(
            alias="with", max_length=LONGEST_PROPOSAL, description="A changed configuration, or some tables, as TOML."
        ),
    ] = None,
    *,
    proposed: Config | None = None,
) -> Result:
    """Show what stored submissions would send to a destination, or why they would not. No call is made."""
    not_applied: list[str] = []
    if proposal is not None:
        context.require(Role.OPERATOR)  # its templates run in the daemon
        proposed, not_applied = await asyncio.to_thread(_load, context.config, proposal)
    configs = [context.config, *([proposed] if proposed else [])]
    require_name("destination", destination, {name for each in configs for name in each.destinations})
    await require_forms(context.config, context.ledger, selection.forms)
    listing = (name for each in configs for name, form in each.forms.items() if destination in form.destinations)
    recent, forms = Recent(context.ledger), list(dict.fromkeys(selection.forms or filter(context.actor.sees, listing)))
    if not forms and context.actor.forms is not None:
        raise NotAllowed(f"none of the forms of {context.actor.name} lists {destination}")
    ids = await recent.ids(forms, max(limit, _SEARCHED_FOR_VALUES), selection)
    if (shown := ids[:limit]) and (reveal or proposed):  # a proposal's conditions can disclose values too
        what = shown[0] if len(shown) == 1 else count(len(shown), "submission", "submissions")
        await context.record(
            about=shown, what=what, how=", with values" * reveal + ", with another configuration" * bool(proposed)
        )

    rows = await _rows(context, configs, destination, shown, reveal=reveal, only_if_listed=not selection.forms)
    report = {
        "destination": destination,
        "forms": forms,
        "revealed": reveal,
        "submissions": rows,
        "outcomes": Counter(each["outcome"] for each in rows),
        "never_answered": await _never_answered(recent, ids, configs[-1], destination),
    }
    if proposed:
        known = likely_mistakes(context.config.forms, context.config.destinations)
        warnings = [each for each in likely_mistakes(proposed.forms, proposed.destinations) if each not in known]
        report |= {
            "changed": sum(bool(each["changes"]) for each in rows),
            "differs_in": _differing_sections(context.config, proposed, destination, forms),
            "warnings": without(FILLED_IN, warnings),
            "not_applied": not_applied,
        }
    return Result(report, as_text(report))


@operation(Role.VIEWER, scoped=True, route="GET /schema", operation_id="getConfigurationSchema")
async def schema(context: Context) -> dict[str, Any]:
    """Get the configuration file's JSON Schema, for editors."""
    return configuration_schema()


@requires(Role.OPERATOR, scoped=True)
async def previews_of(
    context: Context, destination: str, keys: Sequence[str], *, is_resend: bool
) -> list[dict[str, Any]]:
    """The masked requests of deliveries that the caller has selected, for the dry run of a replay or a resend."""
    previews = []
    async with _previewer(context, context.config, destination) as previewer:
        for key in keys:
            submission = await Controls(context.ledger).submission_of(key)
            shown = await previewer.preview(submission, new_id() if is_resend else key, masks=True, is_resend=is_resend)
            previews.append({"key": key, **(shown.masked or {"unsent": shown.reason})})
    return previews


def _previewer(context: Context, config: Config, destination: str) -> aclosing[Previewer]:
    return aclosing(Previewer(config, destination, context.ledger, context.actor.forms))


def _load(current: Config, proposal: str) -> tuple[Config, list[str]]:
    try:
        return proposals.from_text(current, proposal)
    except ConfigError as error:
        raise BadArguments(without(FILLED_IN, str(error))) from None
    except RecursionError:
        raise BadArguments("the proposed configuration is nested too deeply") from None


async def _rows(
    context: Context,
    configs: Sequence[Config],
    destination: str,
    ids: Sequence[str],
    *,
    reveal: bool,
    only_if_listed: bool,
) -> list[dict[str, Any]]:
    """Preview each submission under the current configuration and, if `configs` has a second, under that one."""
    recent, rows = Recent(context.ledger), []
    keys = await recent.delivery_keys(ids, destination)
    async with AsyncExitStack() as stack:
        previewers = [
            await stack.enter_async_context(_previewer(context, config, destination))
            if destination in config.destinations
            else None
            for config in configs
        ]
        async for submission in recent.read(ids):
            key, shown = keys[submission.id] or submission.id, []
            for config, previewer in zip(configs, previewers, strict=True):
                is_listed = destination in config.forms.get(submission.form, UNKNOWN_FORM).destinations
                if previewer and (is_listed or not only_if_listed):
                    shown.append(await previewer.preview(submission, key, masks=not reveal))
                else:
                    shown.append(Preview("suppressed", "not_listed"))
            row = {"id": submission.id, "form": submission.form, "received_at": submission.received_at, "key": key}
            row |= shown[0].report(reveal=reveal)
            if shown[1:]:
                row |= {"proposed": shown[1].report(reveal=reveal), "changes": _changed_parts(*shown)}
            rows.append(row)
            await asyncio.sleep(0)  # rendering never waits, so let the daemon's other work run
    return rows


async def _never_answered(recent: Recent, ids: Sequence[str], config: Config, destination: str) -> list[dict[str, Any]]:
    if unanswered := Unanswered(config, config.destinations.keys() & {destination}):
        async for submission in recent.read(ids):
            form = config.forms.get(submission.form)
            unanswered.examine(form.renamed(submission.data) if form else submission.data)
            if not unanswered:
                break
    return unanswered.report()


def _differing_sections(old: Config, new: Config, destination: str, forms: Sequence[str]) -> list[str]:
    """The tables behind this preview that differ. Some changes, such as a new `base_url`, alter no request's text."""
    accounts = {each.destinations[destination].integration for each in (old, new) if destination in each.destinations}
    names = [*(f"forms.{each}" for each in forms), f"destinations.{destination}"]
    before, after = old.digests(), new.digests()
    return [
        name
        for name in (*names, *(f"integrations.{each}" for each in sorted(accounts)))
        if before.get(name) != after.get(name)
    ]


def _changed_parts(old: Preview, new: Preview) -> list[str]:
    if (old.outcome, old.reason) != (new.outcome, new.reason):
        return ["outcome"]
    before, after = (dict(parts_of(each.request or {})) for each in (old, new))
    return [name for name in before | after if before.get(name) != after.get(name)]
