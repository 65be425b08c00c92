"""Drives the debugger as its users do: the prompt through a terminal, and `--dap` through the `dap-python` client."""

import os
import shutil
import subprocess
import time

import dap
import pexpect
import pytest
from conftest import ROOT
from dap import events

COMMAND = os.environ["WARPGLASS_COMMAND"]
PROMPT = "(warpglass) "
# It ends a broken test, and times no working one.
PATIENCE = 60
UP = "\x1b[A"


@pytest.fixture(autouse=True)
def programs(in_empty_folder):
    shutil.copytree(ROOT / "crates/warpglass/tests/debugged", ".", dirs_exist_ok=True)


class Terminal:
    def __init__(self, *words):
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
        self.child = pexpect.spawn(COMMAND, ["debug", *words], env=environment, encoding="utf-8", timeout=PATIENCE)
        self.child.expect_exact(PROMPT)

    def type(self, keys, *answers):
        self.child.send(keys + "\r")
        self.sees(*answers)

    def sees(self, *answers):
        for answer in [*answers, PROMPT]:
            self.child.expect_exact(answer)

    def quit(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


def test_the_prompt_completes_remembers_and_repeats():
    terminal = Terminal("sums.cu")
    terminal.type("break sums.cu:28 if blockIdx.x == 2 && stride == 8", "Breakpoint 1 at")
    terminal.type("run", "of block (2,0,0)", "it steps with warp 0, lanes 0-31")
    terminal.type("pri\t str\t", "stride = 8")
    terminal.type("next", "sums.cu:29")
    terminal.type("", "sums.cu:27")
    terminal.type("", "sums.cu:28")
    terminal.type(UP + UP, "stride = 4")
    terminal.type("print stride +", "expected a value")
    terminal.type("jump", "There is no command `jump`")
    terminal.type("reverse-c\t", "Breakpoint 1")
    assert terminal.quit() == 0


def test_ctrl_c_stops_the_kernel_and_gives_the_prompt():
    terminal = Terminal("stuck.cu")
    terminal.type("start", "stuck.cu:3")
    for _ in range(2):
        terminal.child.send("continue\r")
        terminal.child.expect_exact("\n")
        time.sleep(0.5)
        terminal.child.sendintr()
        terminal.sees("Interrupted", "of block (1,0,0)", "stuck.cu:4")
        terminal.type("print i % 2", "i % 2 = 1")
    assert terminal.quit() == 0


def test_the_timeout_does_not_run_while_the_program_is_stopped():
    subprocess.run([COMMAND, "check", "sums.cu"], check=True, capture_output=True)
    terminal = Terminal("--timeout", "5", "sums.cu")
    terminal.type("start", "sums.cu:23")
    time.sleep(6)
    terminal.type("continue", "65408 6", "The program is ending")
    assert terminal.quit() == 0


class Handler(dap.handler.Handler):
    """Fixes two of the client's types: it wants ids as text, and a body where the protocol gives none."""

    def handle_event(self, event):
        event.body["hitBreakpointIds"] = [str(int(number)) for number in event.body.get("hitBreakpointIds", [])]
        return super().handle_event(event)

    def handle_response(self, response):
        assert response.success, response.message
        is_typed = response.body and response.command != "continue"
        return super().handle_response(response) if is_typed else response


class Editor:
    def __init__(self, configuration, breakpoints=()):
        self.adapter = subprocess.Popen([COMMAND, "debug", "--dap"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.client = dap.Client("warpglass")
        self.client.handler = Handler(self.client)
        self.heard = []
        self.printed = ""
        self.hear(events.InitializedEvent)
        self.client.send_request("launch", configuration)
        self.client.set_breakpoints({"path": os.path.abspath(configuration["program"])}, list(breakpoints))
        self.client.configuration_done()

    def hear(self, kind):
        """The next message of this class, or of the class with this name."""
        self.adapter.stdin.write(self.client.send())
        self.adapter.stdin.flush()
        while True:
            while self.heard:
                message = self.heard.pop(0)
                if isinstance(message, events.OutputEvent):
                    self.printed += message.output
                if kind in (type(message), type(message).__name__):
                    return message
            data = self.adapter.stdout.read1()
            assert data, "the adapter has ended"
            self.heard.extend(self.client.receive(data))

    def stop(self):
        reason = self.hear(events.StoppedEvent).reason
        self.client.stack_trace(1)
        self.frames = self.hear("StackTraceResponse").stackFrames
        return reason, [(frame.name, frame.line) for frame in self.frames]

    def variables(self, reference):
        self.client.variables(reference)
        return {variable.name: variable for variable in self.hear("VariablesResponse").variables}

    def evaluate(self, text):
        self.client.evaluate(text, self.frames[0].id, context="repl")
        return self.hear("EvaluateResponse").result

    def close(self):
        self.client.disconnect()
        while self.hear("Response").command != "disconnect":
            pass
        assert self.adapter.wait(PATIENCE) == 0


def test_an_editor_breaks_steps_both_ways_and_looks():
    editor = Editor({"program": "sums.cu"}, [{"line": 25, "condition": "i == 130"}])
    assert editor.stop() == ("breakpoint", [("block_sums", 25)])
    editor.client.step_in(1)
    assert editor.stop() == ("step", [("scaled", 17), ("block_sums", 25)])
    editor.client.scopes(editor.frames[0].id)
    [scope] = editor.hear("ScopesResponse").scopes
    variables = editor.variables(scope.variablesReference)
    assert variables["x"].value == "130"
    assert editor.variables(variables["scale"].variablesReference)["offset"].value == "0.5"
    editor.client.step_back(1)
    assert editor.stop() == ("step", [("block_sums", 25)])

    editor.client.set_data_breakpoints([{"dataId": "partial[3]"}])
    editor.client.continue_(1)
    assert editor.stop() == ("data breakpoint", [("block_sums", 31)])
    assert editor.evaluate("blockIdx.x") == "3"
    assert "stored at sums.cu:28" in editor.evaluate("why tile[0]")
    editor.client.continue_(1)
    assert editor.hear(events.ExitedEvent).exitCode == 0
    assert "65408 6\n" in editor.printed
    editor.close()


def test_an_editor_pauses_a_kernel_that_never_ends():
    editor = Editor({"program": "stuck.cu", "stopOnEntry": True})
    assert editor.stop() == ("entry", [("count", 3)])
    editor.client.continue_(1)
    while editor.hear("Response").command != "continue":
        pass
    editor.client.pause(1)
    assert editor.stop() == ("pause", [("count", 4)])
    editor.close()
