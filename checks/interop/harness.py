"""What the interoperability checks share: a scratch home, processes, the official clients and the tally."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REVISIONS = {"legacy": "2025-11-25", "modern": "2026-07-28"}
SDK_CLIENTS = {"TypeScript": ["node", str(HERE / "client.ts")], "Python": [sys.executable, str(HERE / "client.py")]}


class CheckError(Exception):
    """A wrong answer, or a program that failed."""


def expect(holds: bool, complaint: str) -> None:
    if not holds:
        raise CheckError(complaint)


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0

    @contextmanager
    def check(self, name: str) -> Iterator[None]:
        """Counts the block as one check. A failure ends the block, and the run goes on."""
        try:
            yield
        except (CheckError, OSError, subprocess.TimeoutExpired) as error:
            self.failed += 1
            print(f"FAIL {name}: {error}", flush=True)
        else:
            self.passed += 1
            print(f"ok   {name}", flush=True)

    def finish(self) -> int:
        """Prints the summary line and returns the exit code."""
        print(f"{self.passed} passed, {self.failed} failed")
        return 0 if self.passed and not self.failed else 1


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Mapping[str, object]
    answer: str
    """A regular expression that must be found in the result's text."""

    def verify(self, text: str) -> None:
        expect(re.search(self.answer, text) is not None, f"{self.answer!r} is not in {text[:500]!r}")


@dataclass(frozen=True)
class Home:
    """A scratch folder that is the home and working folder of every program that it starts."""

    path: Path

    @contextmanager
    def start(
        self, command: Sequence[str], output: int | None = None, source: int = subprocess.DEVNULL
    ) -> Iterator[subprocess.Popen[str]]:
        """Runs a program in a process group of its own, which ends with the block."""
        home = str(self.path)
        env = {"PATH": os.environ["PATH"], "HOME": home, "TRUNKLINE_HOME": home, "TRUNKLINE_OFFLINE": "1"}
        with subprocess.Popen(
            command,
            cwd=home,
            env=env,
            stdin=source,
            stdout=output,
            stderr=output,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, command: Sequence[str]) -> str:
        """Returns the output of a program that must succeed."""
        with self.start(command, subprocess.PIPE) as process:
            output, errors = process.communicate(timeout=120)
        expect(process.returncode == 0, f"exit status {process.returncode}\n{errors[-2000:]}")
        return output

    @contextmanager
    def serve(self, command: Sequence[str]) -> Iterator[str]:
        """Runs an HTTP server, whose last argument will be a free loopback address, and yields its endpoint."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            host, port = probe.getsockname()
        with self.start([*command, f"{host}:{port}"]) as process:
            deadline = time.monotonic() + 30
            while not accepts(host, port):
                expect(process.poll() is None and time.monotonic() < deadline, f"{command} did not start listening")
                time.sleep(0.05)
            yield f"http://{host}:{port}/mcp"


def accepts(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def scratch_home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="trunkline-interop-") as folder:
        yield Home(Path(folder).resolve())


def call_with_sdk(home: Home, sdk: str, era: str, target: Sequence[str], calls: Sequence[Call]) -> list[str]:
    """Has an official client list the tools and make the calls, and returns the text of each result.

    The target is a URL alone, or a command. The client offers the home folder as its root.
    """
    plan = {
        "era": era,
        "target": target,
        "root": home.path.as_uri(),
        "calls": [{"name": call.tool, "arguments": call.arguments} for call in calls],
    }
    report = json.loads(home.run([*SDK_CLIENTS[sdk], json.dumps(plan)]))
    expect(report["revision"] == REVISIONS[era], f"negotiated {report['revision']}, not {REVISIONS[era]}")
    return list(report["texts"])
