"""Hatch hook: ship the TOML knowledge as JSON, which loads forty times faster and needs no TOML parser."""

import json
import runpy
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IndexHook(BuildHookInterface):
    folder: str | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # A checkout reads the TOML itself, so edits show at once.
            return
        store = runpy.run_path(str(Path(self.root, "src/gpuwhy/knowledge/store.py")))
        self.folder = tempfile.mkdtemp(prefix="gpuwhy-index-")
        for name in store["table_names"]():
            target = Path(self.folder, f"{name}.json")
            target.write_text(json.dumps(store["compile_table"](name), separators=(",", ":")), encoding="ascii")
            build_data["force_include"][str(target)] = f"gpuwhy/knowledge/index/{name}.json"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self.folder:
            shutil.rmtree(self.folder)
