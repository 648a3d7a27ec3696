"""`chat.py BUILD`: a person at a terminal chats with a scripted model, in each wire format."""

import json
import os
import pty
import select
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Home, Tally, expect, scratch_home
from providers import SIGNATURE, STREAMS, Reply, scripted
from sdks import Json, validate

TOOLS: dict[str, Json] = {
    "weather": {"name": "forecast", "description": "Get the weather forecast.", "annotations": {"readOnlyHint": True}},
    "notes": {"name": "save", "description": "Save a note."},
}


@dataclass
class Terminal:
    handle: int
    unread: str = ""

    def wait_for(self, text: str) -> None:
        deadline = time.monotonic() + 30
        while text not in self.unread:
            expect(time.monotonic() < deadline, f"{text!r} never came after {self.unread!r}")
            if select.select([self.handle], [], [], 0.1)[0]:
                self.unread += os.read(self.handle, 65536).decode(errors="replace")
        self.unread = self.unread.split(text, 1)[1]

    def answer(self, prompt: str, keys: str) -> None:
        self.wait_for(prompt)
        # A key that comes before the dialogue has the terminal in raw mode waits for a line break.
        time.sleep(0.2)
        os.write(self.handle, keys.encode())


@contextmanager
def chatting(build: Path, wire: str, replies: list[Reply]) -> Iterator[tuple[Terminal, Home, list[Json]]]:
    with scratch_home() as home, scripted(wire, replies) as (url, requests):
        for name, tool in TOOLS.items():
            (home.path / f"{name}.json").write_text(
                json.dumps({"tools": [{**tool, "inputSchema": {"type": "object"}}]})
            )
        servers = {name: {"command": str(build / "examples/mock"), "args": [f"{name}.json"]} for name in TOOLS}
        settings = {"discovery": "deferred", "model": {"name": f"{wire}:scripted", "url": url}}
        (home.path / "config.json").write_text(json.dumps({"mcpServers": servers, "trunkline": settings}))
        env = {"HOME": str(home.path), "TRUNKLINE_HOME": str(home.path), "TRUNKLINE_OFFLINE": "1", "TERM": "xterm"}
        pid, handle = pty.fork()
        if pid == 0:
            os.chdir(home.path)
            os.execve(build / "trunkline", ["trunkline", "chat"], env)
        try:
            yield Terminal(handle), home, requests
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            os.close(handle)


def calling(wrapper: str, tool: str, **arguments: object) -> Reply:
    return Reply(calls=((wrapper, {"name": tool, "arguments": arguments}),))


def two_server_task(build: Path, wire: str) -> None:
    replies = [
        Reply(calls=(("search_tools", {"query": "weather forecast"}), ("search_tools", {"query": "save a note"}))),
        calling("call_read_tool", "weather__forecast", sample="Sum up: 14 degrees, drizzle"),
        Reply("Mild and wet"),
        calling("call_tool", "notes__save", text="Note 7 is kept"),
        Reply("All done."),
    ]
    with chatting(build, wire, replies) as (terminal, home, requests):
        terminal.answer("Ctrl-D ends", "Note down the weather\n")
        terminal.wait_for("user: Sum up: 14 degrees")
        expect(len(requests) == 2, "the server had the model before the person agreed")
        terminal.answer("Allow it?", "y")
        terminal.wait_for("allow save on the server notes?")
        expect("tools/call" not in (home.path / "notes.log").read_text(), "the note was saved before it was approved")
        terminal.answer("Go on?", "y")
        terminal.answer("always for this server", "\r")
        terminal.wait_for("All done.")
        terminal.wait_for("(50 tokens in, 10 out)")
        heard = [["Note down"], ["weather__forecast", "notes__save"], ["drizzle"], ["Mild and wet"], ["Note 7"]]
        for request, parts in zip(requests, heard, strict=True):
            validate(wire, request)
            expect(all(part in json.dumps(request) for part in parts), f"{parts} are not all in {request}")
        expect(json.dumps(requests[4]).count("Note 7") == 2, "the model did not get the result of its write")
        expect("Note down" not in json.dumps(requests[2]), "the server's request came with the conversation")
        expect(not wire.startswith("gemini") or SIGNATURE in json.dumps(requests[1]), "the signature was not echoed")


def interruption(build: Path) -> None:
    replies = [calling("call_read_tool", "weather__forecast", sleep=60_000), Reply("Still here.")]
    with chatting(build, "anthropic", replies) as (terminal, home, requests):
        terminal.answer("Ctrl-D ends", "Wait\n")
        terminal.answer("weather__forecast", "")
        terminal.answer("weather__forecast", "\x03")
        terminal.answer("Interrupted.", "Go on\n")
        terminal.wait_for("Still here.")
        validate("anthropic", requests[1])
        expect("interrupted this call" in json.dumps(requests[1]), "the call was left without a result")
        expect("cancelled" in (home.path / "weather.log").read_text(), "the server was not told")


def interrupted_questions(build: Path) -> None:
    writes = tuple(("call_tool", {"name": "notes__save", "arguments": {"text": text}}) for text in "ab")
    with chatting(build, "openai", [Reply(calls=writes), Reply("Still here.")]) as (terminal, home, _):
        terminal.answer("Ctrl-D ends", "Save both\n")
        terminal.answer("Go on?", "\x03")
        terminal.answer("Interrupted.", "yes, never mind\n")
        terminal.wait_for("Still here.")
        expect("tools/call" not in (home.path / "notes.log").read_text(), "a note was saved")


def main(build: Path) -> int:
    tally = Tally()
    for wire in STREAMS:
        with tally.check(f"{wire}: two servers, with search, sampling and approval"):
            two_server_task(build, wire)
    with tally.check("Ctrl-C cancels a call, and the conversation goes on"):
        interruption(build)
    with tally.check("Ctrl-C at a question withdraws those that wait behind it"):
        interrupted_questions(build)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
