"""A scratch home with unruly servers in it, and gateways whose use of the machine can be read. Linux only."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import expect

MB = 1_000_000
PATIENCE = 60
"""How long one step may take. Only a failing check waits for it."""
LIFETIME = 200
"""After this long a process is killed, which ends any read or write that waits for it."""


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        expect(time.monotonic() < deadline, f"waited in vain until {what}")
        time.sleep(0.02)


def at_rest(reading: Callable[[], int]) -> int:
    """A reading, once it has stayed the same for a second."""
    readings = [reading()]
    while len(readings) < 5 or len(set(readings[-5:])) > 1:
        expect(len(readings) < 4 * PATIENCE, f"it never came to rest: {readings[-5:]}")
        time.sleep(0.25)
        readings.append(reading())
    return readings[-1]


@dataclass(frozen=True)
class Gateway:
    process: subprocess.Popen[bytes]
    log: Path

    def status(self, field: str) -> int:
        found = re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())
        return int(found[1]) * 1024 if found else 0

    def peak(self) -> int:
        peak = self.status("VmHWM")
        expect(peak > 0, f"the gateway has ended: {self.log.read_text()[-1000:]}")
        return peak

    def heap(self) -> int:
        return self.status("RssAnon")

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def cpu_seconds(self) -> float:
        """Its own, without its servers'."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def port(self) -> int:
        def said() -> list[str]:
            return re.findall(r"http://127\.0\.0\.1:(\d+)/mcp", self.log.read_text())

        eventually("the gateway listens", said)
        return int(said()[0])


@dataclass(frozen=True)
class Rig:
    binary: Path
    folder: Path

    @property
    def state(self) -> Path:
        return self.folder / "state"

    def server(self, name: str, tools: int = 2, **keys: object) -> dict[str, object]:
        script, journal = Path(__file__).with_name("unruly.py"), self.folder / f"{name}.journal"
        return {name: {"command": sys.executable, "args": ["-S", str(script), str(journal), str(tools)], **keys}}

    def configure(self, servers: Mapping[str, object], **settings: object) -> None:
        (self.folder / "config.json").write_text(json.dumps({"mcpServers": servers, "trunkline": settings}))

    def received(self, tool: str) -> list[str]:
        """The tag of each call to a tool that has reached any server."""
        lines = (line for journal in self.folder.glob("*.journal") for line in journal.read_text().splitlines())
        return [tag for name, _, tag in (line.partition(" ") for line in lines) if name == tool]

    @contextmanager
    def start(self, *arguments: str, under: Sequence[str] = (), output: int = subprocess.PIPE) -> Iterator[Gateway]:
        """Runs `trunkline` until the block ends. `under` is a command that sets limits and then becomes it."""
        home = {"HOME": str(self.folder), "TRUNKLINE_HOME": str(self.state), "TRUNKLINE_OFFLINE": "1"}
        with tempfile.NamedTemporaryFile(dir=self.folder) as log:
            process = subprocess.Popen(
                [*under, str(self.binary), *arguments, "--config", "config.json"],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], **home},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=log,
            )
            timer = threading.Timer(LIFETIME, process.kill)
            timer.start()
            try:
                yield Gateway(process, Path(log.name))
            finally:
                timer.cancel()
                process.kill()
                with suppress(BrokenPipeError), process:
                    pass

    @contextmanager
    def serve_http(self, under: Sequence[str] = ()) -> Iterator[Gateway]:
        with self.start("serve", "--no-auth", "--http", "127.0.0.1:0", under=under) as gateway:
            yield gateway

    def run(self, *arguments: str) -> str:
        """The output of a command that must succeed."""
        with self.start(*arguments) as command:
            output = command.process.communicate()[0].decode()
            expect(command.process.returncode == 0, f"{arguments} failed: {output[-500:]}{command.log.read_text()}")
        return output

    def processes(self) -> list[str]:
        """Those that work in this folder: gateways, their watchdogs and their servers."""
        found = []
        for link in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                found += [link.name] if (link / "cwd").readlink() == self.folder else []
        return found


@contextmanager
def scratch_rig(binary: Path) -> Iterator[Rig]:
    """Whatever is done in it must leave no process behind."""
    with tempfile.TemporaryDirectory(prefix="trunkline-robustness-") as folder:
        rig = Rig(binary, Path(folder).resolve())
        rig.state.mkdir()
        yield rig
        eventually("no process is left", lambda: not rig.processes())
