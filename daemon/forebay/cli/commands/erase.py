from pathlib import Path

import click

from forebay.cli.options import config_option, duration, json_option, person_options
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.operations.actions.privacy import erase
from forebay.operations.formatting import count


@click.command("erase")
@person_options
@click.option("--wait", type=duration, default="20s", show_default=True, help="How long to wait for calls in flight.")
@config_option
@json_option
def command(who: str, by_id: bool, wait: float, config_path: Path, as_json: bool) -> None:
    """Erase a person's data, and cancel what has not been delivered. Their opt-out is kept."""
    erased = operate(config_path, lambda context: erase(context, who, wait, by_id=by_id))
    submissions = count(erased.submissions, "submission", "submissions")
    lines = [f"Erased {submissions}, and cancelled {count(erased.cancelled)}."]
    for names, sentence in (
        (erased.still_held_by, "Still held by: {}. Erase the person there too."),
        (erased.may_be_held_by, "May be held by: {}."),
        (erased.waiting_for, "A call or an opt-out is still on its way to {}; the daemon erases the rest after it."),
    ):
        if names:
            lines.append(sentence.format(", ".join(names)))
    if erased.opted_out:
        lines.append("Their opt-out is kept, as a hash.")
    print_result(vars(erased), "\n".join(lines), as_json)
