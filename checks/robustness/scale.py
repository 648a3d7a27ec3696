"""Time and memory at the usual size and at ten times it. A cost that grows with the job has a ratio of 10 or less."""

import hashlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import expect
from raw_clients import Piped, Web, has_failed, messages_on, text_of
from rig import MB, Gateway, Rig, eventually, scratch_rig


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} | {self.cpu_seconds:.2f} | {self.peak / MB:.0f}"


Rows = Iterator[tuple[str, Cost]]


class Meter:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway, self.time, self.cpu_seconds = gateway, time.monotonic(), 0.0

    def lap(self, peak: int = 0) -> Cost:
        """What was spent since the last lap. The peak is that of the process's whole life."""
        before = (self.time, self.cpu_seconds)
        self.time, self.cpu_seconds = time.monotonic(), self.gateway.cpu_seconds()
        return Cost(self.time - before[0], self.cpu_seconds - before[1], peak or self.gateway.peak())


def command(rig: Rig, *arguments: str) -> Cost:
    with rig.start(*arguments, output=subprocess.DEVNULL) as running:
        meter, peak = Meter(running), 1
        # Not yet collected, a process that has ended still tells its time, but not its memory.
        while not os.waitid(os.P_PID, running.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            peak = max(peak, running.status("VmHWM"))
            time.sleep(0.003)
        cost = meter.lap(peak)
        expect(running.process.wait() == 0, f"{arguments} failed: {running.log.read_text()}")
    return cost


def serving(rig: Rig, state: str, last_server: str, tools: int) -> Rows:
    with rig.start("serve") as gateway:
        meter, client = Meter(gateway), Piped(gateway)

        def has_all() -> bool:
            overview = text_of(client.call("search_tools"))
            return sum(int(line.split("(")[1].split()[0]) for line in overview.splitlines() if "(" in line) == tools

        expect(len(client.request("tools/list", {})["result"]["tools"]) == 5, "the list is not deferred")
        eventually("all tools are known", has_all)
        yield f"serve, {state}", meter.lap()
        expect("export_" in text_of(client.call("search_tools", query="export an item")), "the search found nothing")
        expect(not has_failed(client.call(f"{last_server}__look")), "the call failed")
        yield f"first search and call, {state}", meter.lap()


def catalogs(rig: Rig, servers: int, tools_each: int) -> Rows:
    entries = [rig.server(f"s{number}", tools_each) for number in range(servers)]
    rig.configure({name: entry for server in entries for name, entry in server.items()}, discovery="deferred")
    for state in ["cold", "warm"]:
        yield from serving(rig, state, f"s{servers - 1}", servers * tools_each)
    yield "`list`, warm", command(rig, "list", "--json")
    (rig.folder / "upgraded").touch()
    yield "`call` after all of a server's tools changed", command(rig, "call", "s0__look")
    yield "`review` of those", command(rig, "review")


def write_audit(folder: Path, records: int) -> None:
    """One chain of writes, each with its two records, in the format of `audit/chain.rs`."""
    folder.mkdir()
    previous, chain, per_file = "", "20260101T000000-00000000", 50_000
    for segment in range(records // per_file):
        lines = [json.dumps({"format": 1, "chain": chain, "segment": segment, "previous": previous})[:-1]]
        for number in range(segment * per_file, (segment + 1) * per_file):
            call, (part, outcome) = number // 2, [("open", "unknown"), ("last", "ok")][number % 2]
            lines.append(
                f'{{"time":"2026-01-01T00:00:00.{call:09}Z","id":"00000000-{call}","client":"app","server":"s",'
                f'"tool":"s__tool{call % 100}","arguments":{{"path":"/notes/{call}.txt"}},"decision":"allowed",'
                f'"outcome":"{outcome}","requestBytes":30,"resultBytes":900,"micros":{number % 2},"part":"{part}"'
            )
        with (folder / f"{chain}.{segment:06}.jsonl").open("w") as file:
            for line in lines:
                previous = hashlib.sha256((previous + line).encode()).hexdigest()[:32]
                file.write(f'{line},"hash":"{previous}"}}\n')


def audit(rig: Rig, records: int) -> Rows:
    rig.configure({})
    write_audit(rig.state / "audit", records)
    for options in [[], ["--summary"], ["--verify"], ["--json"]]:
        yield f"`{' '.join(['audit', *options])}`", command(rig, "audit", *options)


def streams(rig: Rig, count: int) -> Rows:
    rig.configure(rig.server("common", shared=True))
    for era in ["legacy", "modern"]:
        with rig.serve_http() as gateway, ExitStack() as opened:
            # One client may have 1,024 calls in flight, and all modern clients without a token count as one.
            clients = [Web(gateway.port(), era), Web(gateway.port(), "legacy")]
            meter = Meter(gateway)
            for number in range(count):
                opened.enter_context(clients[number % 2].send(number, "common__look", act="hang").getresponse())
            yield f"opening them, {era} and legacy client", meter.lap()
            for number in range(count, count + 200):
                expect(not has_failed(messages_on(clients[0].send(number, "common__look"))[-1]), "a call failed")
            yield f"200 {era} calls beside them", meter.lap()


def sessions(rig: Rig, count: int) -> Rows:
    rig.configure(rig.server("common", 100, shared=True))
    with rig.serve_http() as gateway, ExitStack() as opened:
        port, meter = gateway.port(), Meter(gateway)
        for _ in range(count):
            client = Web(port, "legacy")
            opened.enter_context(client.open("GET").getresponse())
            expect(not has_failed(messages_on(client.send(1, "common__look"))[-1]), "a call failed")
        yield "each with a stream and a call", meter.lap()


def results(rig: Rig, count: int) -> Rows:
    rig.configure(rig.server("own"), maxResultChars=5000)
    with rig.start("serve") as gateway:
        meter, client = Meter(gateway), Piped(gateway)
        for _ in range(count):
            expect("res_" in text_of(client.call("own__look", bytes=10_000)), "a result was not stored")
        yield "storing them", meter.lap()


JOBS: dict[str, tuple[int, Callable[[Rig, int], Rows]]] = {
    "servers of 50 tools": (20, lambda rig, servers: catalogs(rig, servers, 50)),
    "tools in one server": (1000, lambda rig, tools: catalogs(rig, 1, tools)),
    "audit records": (100_000, audit),
    "open streams": (200, streams),
    "sessions": (200, sessions),
    "results": (200, results),
}


def print_table(binary: Path, is_wanted: Callable[[str], bool]) -> None:
    def measure(job: Callable[[Rig, int], Rows], size: int) -> dict[str, Cost]:
        with scratch_rig(binary) as rig:
            return dict(job(rig, size))

    print("| | Seconds | CPU | MB | Tenfold: seconds | CPU | MB | CPU ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in filter(is_wanted, JOBS):
        size, job = JOBS[name]
        usual, tenfold = measure(job, size), measure(job, 10 * size)
        print(f"| **{size:,} and {10 * size:,} {name}** |")
        for row, cost in usual.items():
            # CPU time comes in hundredths of a second.
            ratio = f"{tenfold[row].cpu_seconds / cost.cpu_seconds:.0f}" if cost.cpu_seconds >= 0.03 else ""
            print(f"| {row} | {cost} | {tenfold[row]} | {ratio} |", flush=True)
