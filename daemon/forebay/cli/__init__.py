"""The command line."""

from forebay.cli.group import main

__all__ = ["main"]
