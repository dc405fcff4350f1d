"""The Django app: a backend for `django.tasks`, `manage.py forebay_work`, and enqueueing within transactions."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forebay.django.backend import Backend

__all__ = ["Backend"]


def __getattr__(name: str) -> object:
    """Import the backend on first use. It needs Django 6, whereas the rest of the app also works with Django 5.2."""
    if name != "Backend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from forebay.django.backend import Backend

    return Backend
