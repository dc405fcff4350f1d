"""The HTML pages that visitors see. Their wording comes from the form's `texts`."""

from collections.abc import Mapping
from html import escape

from aiohttp import web

from forebay.config.forms import Texts
from forebay.intake.forms.visitors import FORM, posting_page
from forebay.intake.http.refusal import Refusal

_PAGE = """<!doctype html>
<html lang="{language}" dir="auto">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>{title}</title>
<style>
  :root {{ color-scheme: light dark }}
  body {{ font: 1.1rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 15vh auto; padding: 0 1.5rem }}
  h1 {{ font-size: 1.7rem; line-height: 1.2 }}
  h1, p {{ overflow-wrap: anywhere }}
  a, button {{
    display: inline-block; margin-top: .5rem; padding: .6rem 1.4rem; border: 0; border-radius: .4rem;
    font: inherit; color: Canvas; background: CanvasText; text-decoration: none; cursor: pointer
  }}
</style>
<main>
<h1>{title}</h1>
{content}
</main>
</html>
"""

# Going back in the browser's history restores what the visitor typed. The href is the fallback if that cannot be done.
_BACK = '<a href="{url}" onclick="if (history.length > 1) {{ history.back(); return false }}">{text}</a>'


def thanks_page(request: web.Request, texts: Texts) -> web.Response:
    back = _back(request, texts) if posting_page(request) else ""
    return _page(texts, texts.thanks_title, [texts.thanks], back)


def unsubscribe_page(texts: Texts, email: str, *, is_done: bool, is_new: bool = False) -> web.Response:
    headers = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
    if is_done:
        title = texts.unsubscribed_title if is_new else texts.already_done_title
        return _page(texts, title, [texts.fill("unsubscribed", email=email)], headers=headers)
    button = f'<form method="post"><button>{escape(texts.unsubscribe_title)}</button></form>'
    return _page(texts, texts.unsubscribe_title, [texts.fill("unsubscribe", email=email)], button, headers=headers)


def refusal_page(request: web.Request, refusal: Refusal) -> web.Response:
    """Build the HTML page for a refused request from the form's `texts`.

    The technical cause appears only in the Forebay-Error header.
    """
    texts = texts_for(request)
    if request.method == "POST" and request.path.startswith("/f/"):
        title, usual, back = texts.not_sent_title, "broken", _back(request, texts)
    else:
        title, usual, back = texts.sorry_title, "bad_link", ""
    messages = dict.fromkeys(
        texts.fill(each.text or usual, field=texts.label(each.field or ""), **each.values) for each in refusal.problems
    )
    return _page(texts, title, list(messages), back, status=refusal.status, headers=refusal.headers)


def texts_for(request: web.Request) -> Texts:
    form = request.get(FORM)
    return form.texts if form else Texts()


def _back(request: web.Request, texts: Texts) -> str:
    return _BACK.format(url=escape(posting_page(request) or "#"), text=escape(texts.back))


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
