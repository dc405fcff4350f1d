"""The HTML pages that visitors see. Their wording comes from the form's `texts`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from html import escape
from typing import NamedTuple

from aiohttp import web

from forebay.config.forms import Form, Texts
from forebay.intake.entries import stored_name
from forebay.intake.forms.origins import PAGE_FIELD, Page, page_as_field, page_url, steps_back
from forebay.intake.http.bodies import NO_FILE, Pairs
from forebay.intake.http.refusal import Problem, Refusal
from forebay.model.answers import as_text
from forebay.model.submissions import Upload

_PAGE = """<!doctype html>
<html lang="{language}" dir="auto">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>{title}</title>
<style>
  :root {{ color-scheme: light dark }}
  body {{ font: 1.1rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 10vh auto; padding: 0 min(1.5rem, 5vw) }}
  main {{ overflow-wrap: anywhere }}
  h1 {{ font-size: min(1.7rem, 10vw); line-height: 1.2; hyphens: auto }}
  label {{ display: block; margin: 1.2rem 0 }}
  label > * {{ display: block }}
  label span {{ color: light-dark(#b3261e, #ffb4ab) }}
  input, textarea {{ box-sizing: border-box; width: 100%; margin-top: .3rem; padding: .5rem; font: inherit }}
  [type=file] {{ padding: .5rem 0 }}
  a, button {{
    display: inline-block; margin: .5rem 0; padding: .6rem min(1.4rem, 5vw); border: 1px solid CanvasText;
    border-radius: .4rem; font: inherit; color: Canvas; background: CanvasText; text-decoration: none; cursor: pointer
  }}
  form a {{ color: CanvasText; background: Canvas }}
  button {{ margin-inline-end: .5rem }}
</style>
<main>
<h1>{title}</h1>
{content}
</main>
</html>
"""

# Only a script can return to the form with what was typed: through the history or, if the form opened a new tab, by
# closing that tab. Without scripts the link would lead to an empty form or the home page, so it is hidden.
_BACK_TO_FORM = """<a href="{url}" class="back"
  onclick="history.length > {steps} ? history.go(-{steps}) : window.close(); return false">{text}</a>
<noscript><style>.back {{ display: none }}</style></noscript>"""
_BACK_TO_SITE = '<a href="{url}" onclick="if (history.length > 1) {{ history.back(); return false }}">{text}</a>'

# Besides a mistake in a field, these are the problems after which the same answers are worth sending again.
_PASSING = frozenset(("too_often", "busy", "no_files", "too_many_files"))
_KEYBOARDS = {"email": "email", "phone": "tel", "url": "url", "number": "decimal"}


class Typed(NamedTuple):
    """What a visitor sent in a post that was then refused."""

    form: Form
    pairs: Pairs
    page: Page


TYPED = web.RequestKey("typed", Typed)
TEXTS = web.RequestKey("texts", Texts)  # those of the form that the URL names, or else the site's


def texts_for(request: web.Request) -> Texts:
    return request.get(TEXTS) or Texts()


def visitor_message(problem: Problem, texts: Texts, usual: str = "broken") -> str:
    return texts.fill(problem.text or usual, field=texts.label(problem.field or ""), **problem.values)


def thanks_page(texts: Texts, site_url: str | None) -> web.Response:
    back = _BACK_TO_SITE.format(url=escape(site_url), text=escape(texts.back)) if site_url else ""
    return _page(texts, texts.thanks_title, [texts.thanks], back)


def unsubscribe_page(texts: Texts, email: str, *, is_done: bool, is_new: bool = False) -> web.Response:
    headers = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
    if is_done:
        title = texts.unsubscribed_title if is_new else texts.already_done_title
        return _page(texts, title, [texts.fill("unsubscribed", email=email)], headers=headers)
    button = f'<form method="post"><button>{escape(texts.unsubscribe_title)}</button></form>'
    return _page(texts, texts.unsubscribe_title, [texts.fill("unsubscribe", email=email)], button, headers=headers)


def refusal_page(request: web.Request, refusal: Refusal) -> web.Response:
    """Build the HTML page for a refused request. The technical cause appears only in the Forebay-Error header."""
    texts = texts_for(request)
    title, usual, markup, unplaced = texts.sorry_title, "bad_link", "", list(refusal.problems)
    if request.method == "POST" and request.path.startswith("/f/"):
        typed = request.get(TYPED)
        page = typed.page if typed else request.headers
        title, usual = texts.not_sent_title, "broken"
        markup = _BACK_TO_FORM.format(
            url=escape(page_url(page) or "#"), steps=steps_back(page), text=escape(texts.back)
        )
        if typed and all(each.text in _PASSING or (each.text and each.field) for each in refusal.problems):
            mistakes = {each.field: each for each in refusal.problems if each.field and each.text not in _PASSING}
            unplaced = [each for each in refusal.problems if each.text in _PASSING]
            markup = _correction_form(typed, mistakes, texts, markup)
    messages = dict.fromkeys(visitor_message(each, texts, usual) for each in unplaced)
    return _page(texts, title, list(messages), markup, status=refusal.status, headers=refusal.headers)


def _correction_form(typed: Typed, mistakes: Mapping[str, Problem], texts: Texts, back: str) -> str:
    """A form that sends the same answers again. It shows only the fields that need the visitor's attention."""
    return "\n".join(
        [
            '<form method="post" enctype="multipart/form-data">' if typed.form.uploads else '<form method="post">',
            *_inputs(typed, mistakes, texts),
            _hidden(PAGE_FIELD, page_as_field(typed.page)),
            f"<button>{escape(texts.fill('send'))}</button>",
            f"{back}</form>",
        ]
    )


def _inputs(typed: Typed, mistakes: Mapping[str, Problem], texts: Texts) -> Iterator[str]:
    form, files = typed.form, defaultdict[str, list[str]](list)
    for name, value in typed.pairs:
        if form.uploads and isinstance(value, Upload) and value is not NO_FILE:
            files[name].append(value.name)
    sent = [(name, stored_name(name, form), value) for name, value in typed.pairs]
    absent = mistakes.keys() - {field for _, field, _ in sent}
    for name, field, value in [*sent, *((field, field, "") for field in mistakes if field in absent)]:
        label, message = texts.label(field), visitor_message(mistakes[field], texts) if field in mistakes else ""
        if isinstance(value, Upload):
            # A page cannot choose a file, so the visitor must choose it again.
            if (chosen := files.pop(name, [])) or message:
                control = f'<input type="file" name="{escape(name)}" required{" multiple" * (len(chosen) > 1)}>'
                yield _labelled(label, message or texts.fill("choose_again", file=", ".join(chosen)), control)
        elif message:
            yield _labelled(label, message, _text_box(name, as_text(value), form.types.get(field, "text")))
        elif name not in (PAGE_FIELD, "_charset_"):
            yield _hidden(name, as_text(value))


def _text_box(name: str, value: str, kind: str) -> str:
    attributes = f'name="{escape(name)}" dir="auto" aria-invalid="true" inputmode="{_KEYBOARDS.get(kind, "text")}"'
    if "\n" in value:
        return f"<textarea {attributes}>\n{escape(value)}</textarea>"
    return f'<input {attributes} value="{escape(value)}">'


def _labelled(label: str, note: str, control: str) -> str:
    return f"<label><b>{escape(label)}</b><span>{escape(note)}</span>{control}</label>"


def _hidden(name: str, value: str) -> str:
    return f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">'


def _page(
    texts: Texts,
    title: str,
    paragraphs: list[str],
    markup: str = "",
    *,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
) -> web.Response:
    content = "".join(f"<p>{escape(each)}</p>\n" for each in paragraphs) + markup
    text = _PAGE.format(language=texts.language, title=escape(title), content=content)
    return web.Response(body=text.encode(errors="replace"), status=status, headers=headers, content_type="text/html")
