"""What version 0.1.0 offered can still be called as it was. `released.json` is frozen: never make it anew."""

import inspect
import json
from pathlib import Path

import pytest

import warpglass

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_it_takes_and_has_all_that_it_did(name: str) -> None:
    then = RELEASED[name]
    now = getattr(warpglass, name)
    assert set(then.get("members", [])) <= {*dir(now), *getattr(now, "__annotations__", [])}
    if name == "Options":
        return
    parameters = inspect.signature(now).parameters
    positional = [each for each in parameters.values() if each.kind != each.KEYWORD_ONLY]
    old = then.get("parameters", [])
    assert [each.name for each in positional[: len(old)]] == old
    assert set(then.get("keywords", [])) <= set(parameters)
    added = [each for each in parameters.values() if each.name not in old + then.get("keywords", [])]
    assert all(each.default is not each.empty for each in added)
