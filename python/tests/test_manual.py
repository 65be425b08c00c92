"""The manual's examples do what it says."""

import os
import re
import subprocess
from html import unescape
from pathlib import Path

import pytest
from conftest import ROOT
from IPython.core.interactiveshell import InteractiveShell

import warpglass


def blocks(page: str, language: str) -> list[str]:
    found = re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / "reference" / page).read_text(), re.MULTILINE | re.DOTALL
    )
    assert found
    return found


@pytest.mark.parametrize("example", blocks("python.md", "python"), ids=lambda example: f"{len(example)} characters")
def test_python_examples(example: str) -> None:
    exec(example, {})  # noqa: S102 - it is our own page


def test_launch_examples() -> None:
    Path("saxpy.cu").write_text(blocks("launch.md", "cuda")[0])
    environment = {**os.environ, "PATH": f"{Path(warpglass.executable()).parent}:{os.environ['PATH']}", "NO_COLOR": "1"}
    for example in blocks("launch.md", "console"):
        line, expected = example.removeprefix("$ ").split("\n", 1)
        done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True, check=False)
        assert (done.stdout + done.stderr).strip() == expected.strip()


def test_the_magic_shows_the_page(capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("IPYTHONDIR", os.getcwd())
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "warpglass")
    report = shell.run_cell(blocks("python.md", "ipython")[0]).result
    assert "matrix: f32[1024] = [1.0, 0.0," in capsys.readouterr().out
    assert [(hint.kind, hint.locations[0].line) for hint in report.hints if hint.kind == "uncoalesced"] == [
        ("uncoalesced", 2)
    ]
    shown, _ = shell.display_formatter.format(report)
    assert "hint[uncoalesced]" in shown["text/plain"]
    assert unescape(re.fullmatch(r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', shown["text/html"])[1]) == report.html
    assert "matrix[threadIdx.x * 32]" in report.html

    assert shell.run_cell("%%cuda --gpu voodoo2\nint main() {}").result is None
    assert "voodoo2" in capsys.readouterr().out
