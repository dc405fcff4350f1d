"""The console: pages that are rendered on the server, and load nothing from other sites."""

from forebay.console.pages import add_console

__all__ = ["add_console"]
