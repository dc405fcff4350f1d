"""Copies the `parts` that pyproject.toml lists into the wheel or the source distribution."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CopyParts(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        is_source_distribution = (root / "PKG-INFO").exists()
        package = root / "forebay" if is_source_distribution else root.parent / "daemon/forebay"
        build_data["force_include"] |= {str(package / part): f"forebay/{part}" for part in self.config["parts"]}
