"""With 21 servers and 500 tools, a warm `serve` lists them in 30 ms and 20 MB, and launches nothing."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import Home, Tally, expect, scratch_home

SERVERS, TOOLS = 21, 500
MOST_MILLISECONDS, MOST_MEGABYTES = 30, 20
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {"roots": {}}, "clientInfo": {"name": "app", "version": "1"}}


def tool(number: int) -> dict[str, object]:
    """About a kilobyte, as is usual among published tools."""
    field = {"type": "string", "description": "Which of the stored records is meant, by its name or its number."}
    schema = {"type": "object", "properties": {f"field_{index}": field for index in range(7)}}
    return {"name": f"tool_{number}", "description": "Looks up records and returns them. " * 7, "inputSchema": schema}


def measure(binary: str, home: Home) -> tuple[float, float]:
    """Returns the milliseconds until the list has arrived, and the peak resident megabytes."""
    began = time.perf_counter()
    # This app is given every tool, which is the most work.
    with home.start([binary, "serve", "--app", "claude-code"], subprocess.PIPE, subprocess.PIPE) as gateway:
        assert gateway.stdin and gateway.stdout

        def send(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=gateway.stdin, flush=True)

        send(id=1, method="initialize", params=HELLO)
        gateway.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/list")
        answer = gateway.stdout.readline()
        elapsed = time.perf_counter() - began
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{gateway.pid}/status").read_text())[0]
    listed = [tool for tool in json.loads(answer)["result"]["tools"] if "__" in tool["name"]]
    expect(len(listed) == TOOLS, f"{len(listed)} tools were listed")
    return elapsed * 1000, int(peak) * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("mock", type=Path)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--no-limits", action="store_true", help="only print time and memory")
    options, tally = parser.parse_args(), Tally()
    binary, servers = str(options.binary.resolve()), {}
    with tally.check("warm start"), scratch_home() as home:
        for server in range(SERVERS):
            catalog = home.path / f"server{server}.json"
            catalog.write_text(json.dumps({"tools": [tool(number) for number in range(server, TOOLS, SERVERS)]}))
            servers[catalog.stem] = {"command": str(options.mock.resolve()), "args": [str(catalog)]}
        (home.path / "app.json").write_text(json.dumps({"mcpServers": servers}))
        home.run([binary, "import", "app.json"])
        journals = {journal: journal.read_text() for journal in home.path.glob("server*.log")}
        times, sizes = zip(*(measure(binary, home) for _ in range(options.runs)), strict=True)
        median = statistics.median(times)
        print(f"median {median:.1f} ms (from {min(times):.1f} to {max(times):.1f}), at most {max(sizes):.1f} MB")
        is_quiet = all(journal.read_text() == before for journal, before in journals.items())
        expect(len(journals) == SERVERS and is_quiet, "a server was launched")
        expect(options.no_limits or median <= MOST_MILLISECONDS, f"it takes over {MOST_MILLISECONDS} ms")
        expect(options.no_limits or max(sizes) < MOST_MEGABYTES, f"it holds over {MOST_MEGABYTES} MB")
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
