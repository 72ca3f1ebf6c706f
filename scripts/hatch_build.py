"""Build hook: a wheel ships `kmcast.py` as `kmcast/__init__.py`, above the folders that it stands beside here."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PackageInit(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # In an editable install the copy would hide the checkout's kmcast.py, and with it every folder.
        if version != "editable":
            build_data["force_include"]["kmcast.py"] = "__init__.py"  # `sources` adds the folder
