"""Finds the `warpglass` command, runs it, and reads what it wrote."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from . import _options
from ._options import Options
from ._report import Report, parse

T = TypeVar("T")

# A program that prints in an endless loop must not fill the memory.
_KEPT_AT_EACH_END = 8 << 20
# The command needs this long to end its descendants, at worst.
_PATIENCE = 10


class Error(Exception):
    """There is no verdict on the program, or no result. `report.status` says why, and the message says more."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return f"{self.report.status}\n{self.report}".rstrip()


@dataclass(frozen=True)
class Source:
    """Source text in place of a file. Findings use the name, and a name that ends in `.ptx` makes it PTX."""

    text: str
    name: str = "kernel.cu"

    def __fspath__(self) -> str:
        """A file in the command's cache. Its path follows from the text, so that its compilation is reused."""
        contents = self.text.encode()
        cache = _cache_folder()
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = cache / "sources" / hashlib.sha256(contents).hexdigest()[:32] / Path(self.name).name
        if not path.exists() or path.read_bytes() != contents:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(contents)
            os.replace(draft.name, path)
        # The command evicts the sources whose folders were used longest ago. A read-only cache still serves.
        with contextlib.suppress(OSError):
            os.utime(path.parent)
        return str(path)


def path_of(source: _options.Path) -> str:
    path = os.fspath(source)
    if "__global__" in path or "\n" in path:
        raise ValueError("a string is taken for a path; give source text as `warpglass.Source(text)`")
    return path


def _cache_folder() -> Path:
    general = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("WARPGLASS_CACHE") or Path(general, "warpglass")).absolute()


def executable() -> str:
    """The command that `WARPGLASS_COMMAND` names, else the one installed with this package, else the one on PATH."""
    found = shutil.which(os.environ.get("WARPGLASS_COMMAND") or _installed() or "warpglass")
    if found is None:
        raise FileNotFoundError("the `warpglass` command was not found: install it, or name it in WARPGLASS_COMMAND")
    return os.path.abspath(found)


def _installed() -> str | None:
    try:
        files = importlib.metadata.files("warpglass") or []
    except importlib.metadata.PackageNotFoundError:
        return None
    return next(
        (str(file.locate()) for file in files if file.name == "warpglass" and shutil.which(file.locate())), None
    )


def execute(command: str, words: Sequence[str], options: Options, descriptors: Sequence[int] = ()) -> Report:
    """The report of a subcommand, whatever its status. The command inherits the `descriptors`."""
    with tempfile.TemporaryDirectory(prefix="warpglass-") as scratch:
        data, page, stdin = (Path(scratch, name) for name in ["report.json", "report.html", "stdin"])
        given = options.get("stdin") or b""
        stdin.write_bytes(given.encode() if isinstance(given, str) else given)
        line = [executable(), command, f"--json={data}", f"--html={page}", *_options.words(options), *words]
        status, stdout, stderr = _supervise(line, stdin, options, descriptors)
        # The command writes a report whatever happens, unless it is killed or has other paths to write to.
        ending = {"status": "tool-error", "exit_code": status, "program_exit_code": None, "launch_count": 0}
        nothing: dict[str, Any] = {
            **ending,
            "compiler_output": "",
            "findings": [],
            "hints": [],
            "launches": [],
            "stops": [],
        }
        report = json.loads(data.read_bytes()) if data.exists() else nothing
        if status is None:
            report.update(status="timeout", exit_code=124)
            stderr += f"error: compiling and running took more than {options.get('total_timeout')} s\n"
        return parse(report, stdout, stderr, page.read_text(encoding="utf-8") if page.exists() else "")


def require_verdict(report: Report) -> Report:
    """An empty list of findings must not pass for a clean program when nothing was checked."""
    if report.status not in ("ok", "findings", "program-failed"):
        raise Error(report)
    return report


def _supervise(
    line: Sequence[str], stdin: Path, options: Options, descriptors: Sequence[int]
) -> tuple[int | None, str, str]:
    """The exit status, or None after `total_timeout`, and what was written."""
    environment = {**os.environ, "NO_COLOR": "1"}
    pipe = subprocess.PIPE
    with (
        stdin.open("rb") as given,
        subprocess.Popen(
            line, stdin=given, stdout=pipe, stderr=pipe, cwd=options.get("cwd"), env=environment, pass_fds=descriptors
        ) as child,
    ):
        stdout, stderr = (in_background(partial(_drain, stream)) for stream in (child.stdout, child.stderr) if stream)
        try:
            status = child.wait(options.get("total_timeout"))
        except subprocess.TimeoutExpired:
            status = None
        finally:
            _end(child)
        return status, stdout.result(), stderr.result()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, the thread does not keep Python from ending while a `Device` is open."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 - whoever waits gets it
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _end(child: subprocess.Popen[bytes]) -> None:
    """Asked to stop, the command ends all that it has started and still writes its report."""
    child.terminate()
    try:
        child.wait(_PATIENCE)
    except subprocess.TimeoutExpired:
        child.kill()


def _drain(stream: IO[bytes]) -> str:
    head, tail, length = stream.read(_KEPT_AT_EACH_END), b"", 0
    while piece := stream.read(_KEPT_AT_EACH_END):
        tail, length = (tail + piece)[-_KEPT_AT_EACH_END:], length + len(piece)
    gap = f"\n[{length - len(tail)} bytes left out]\n".encode() if length > len(tail) else b""
    return (head + gap + tail).decode(errors="replace")
