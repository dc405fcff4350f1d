"""Reform's webhook."""

from collections.abc import Iterator

from forebay.intake.webhooks.base import Event, Response, Sender, id_text
from forebay.model.submissions import source_of


def _read(event: Event) -> Iterator[Response]:
    if event.body["type"] == "form.submitted":
        submission, form = event.body["payload"]["submission"], event.body["payload"].get("form") or {}
        blocks = (submission["answers"] or {}).items()
        answers = [(each.get("question") or key, each.get("answer")) for key, each in blocks]
        source = source_of(form_name=form.get("name"))
        yield Response(id_text(submission["id"]), answers, form_id=form.get("id"), source=source)


REFORM = Sender("Reform", _read, "Signature")
