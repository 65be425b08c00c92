"""A `warpglass session` command that runs beside Python, and the pipes to it."""

import contextlib
import json
import os
import threading
from collections.abc import Sequence

from ._command import Error, execute, in_background
from ._options import Options
from ._report import Report


class Session:
    """Any thread may ask. Once the command has ended, each call raises `Error` with its report."""

    def __init__(self, words: Sequence[str], options: Options) -> None:
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()
        theirs = (their_input, their_output)
        self._requests = os.fdopen(our_output, "wb")
        self._replies = os.fdopen(our_input, "rb")
        self._lock = threading.Lock()
        self._process = os.getpid()

        def run() -> Report:
            try:
                return execute("session", [*words, *(f"/dev/fd/{end}" for end in theirs)], options, theirs)
            finally:
                # With no other end left, a call that is waiting returns.
                for end in theirs:
                    os.close(end)

        self._report = in_background(run)
        try:
            self._exchange(None)
        except BaseException:
            self._hang_up()
            raise

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, which must leave its parent's device alone."""
        return os.getpid() != self._process

    def ask(self, request: str, payload: bytes = b"", **fields: object) -> int:
        """Gives the size of the buffer that the request has made, if any."""
        return self._exchange(_line(request, fields), payload)[0]

    def read(self, buffer: int) -> bytes:
        return self._exchange(_line("read", {"buffer": buffer}), has_contents=True)[1]

    def finish(self) -> Report:
        self._require_own()
        with self._lock:
            if not self._requests.closed:
                self._send(_line("close", {}), b"")
            try:
                return self._report.result()
            finally:
                self._hang_up()

    def abandon(self) -> None:
        """For a device that nobody has finished."""
        if not self.is_inherited and not self._lock.locked():
            self.finish()

    def _exchange(self, line: bytes | None, payload: bytes = b"", has_contents: bool = False) -> tuple[int, bytes]:
        self._require_own()
        with self._lock:
            if self._requests.closed:
                raise ValueError("the device is closed")
            try:
                if line is not None:
                    self._send(line, payload)
                reply = json.loads(self._replies.readline() or "{}")
                size = int(reply.get("done", 0))
                contents = self._replies.read(size if has_contents else 0)
            except BaseException:
                # As after Ctrl-C or an alarm. The next call would take this one's reply.
                self._hang_up()
                raise
        if not reply:
            raise Error(self._report.result())
        if "refused" in reply:
            raise ValueError(reply["refused"])
        return size, contents

    def _require_own(self) -> None:
        if self.is_inherited:
            raise ValueError("the device is the parent process's; open another after a fork")

    def _send(self, line: bytes, payload: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(line)
            self._requests.write(payload)
            self._requests.flush()

    def _hang_up(self) -> None:
        """The command takes this for an interruption, if it is still running."""
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()


def _line(request: str, fields: dict[str, object]) -> bytes:
    return json.dumps({request: fields}).encode() + b"\n"
