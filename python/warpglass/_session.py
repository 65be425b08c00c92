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
            self._receive()
        except BaseException:
            self._hang_up()
            raise

    def ask(self, request: str, payload: bytes = b"", **fields: object) -> int:
        """Gives the size of the buffer that the request has made, if any."""
        with self._lock:
            return self._exchange(request, payload, fields)

    def read(self, buffer: int) -> bytes:
        with self._lock:
            size = self._exchange("read", b"", {"buffer": buffer})
            try:
                return self._replies.read(size)
            except BaseException:
                self._hang_up()
                raise

    def finish(self) -> Report:
        with self._lock:
            self._send("close", b"", {})
            self._hang_up()
        return self._report.result()

    def abandon(self) -> None:
        """For a device that nobody has finished. A forked child leaves its parent's alone."""
        if os.getpid() == self._process and not self._lock.locked():
            self.finish()

    def _exchange(self, request: str, payload: bytes, fields: dict[str, object]) -> int:
        if self._requests.closed:
            raise ValueError("the device is closed")
        try:
            self._send(request, payload, fields)
            return self._receive()
        except KeyboardInterrupt:
            # The next call would take this one's reply.
            self._hang_up()
            raise

    def _send(self, request: str, payload: bytes, fields: dict[str, object]) -> None:
        if not self._requests.closed:
            with contextlib.suppress(BrokenPipeError):
                self._requests.write(json.dumps({request: fields}).encode() + b"\n")
                self._requests.write(payload)
                self._requests.flush()

    def _receive(self) -> int:
        line = self._replies.readline()
        if not line:
            raise Error(self._report.result())
        reply = json.loads(line)
        if "refused" in reply:
            raise ValueError(reply["refused"])
        return int(reply["done"])

    def _hang_up(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        self._replies.close()
