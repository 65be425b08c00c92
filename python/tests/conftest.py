"""The tests drive the command that `cargo build` made, unless WARPGLASS_COMMAND names another."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

os.environ.setdefault("WARPGLASS_COMMAND", str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/warpglass"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
