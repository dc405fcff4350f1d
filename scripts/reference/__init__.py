"""Generates the manual's settings reference and command reference from the code. `make docs` writes them."""

from pathlib import Path

from scripts.reference.commands import commands_page
from scripts.reference.settings import settings_page

_FOLDER = Path(__file__).parents[2] / "docs/reference"
PAGES = {_FOLDER / "settings.md": settings_page, _FOLDER / "commands.md": commands_page}
