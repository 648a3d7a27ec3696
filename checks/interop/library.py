"""The library against rmcp and the official SDKs: its client with their servers, their clients with its server."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from harness import HERE, REVISIONS, SDK_CLIENTS, Call, Home, Tally, call_with_sdk, expect, scratch_home

ADD = Call("add", {"a": 2, "b": 3}, "^5$")
TRANSPORTS = ("stdio", "HTTP")


@dataclass(frozen=True)
class Server:
    command: Sequence[str]
    stdio: Sequence[str] = ()
    http: Sequence[str] = ("--http",)

    @contextmanager
    def target(self, home: Home, transport: str) -> Iterator[list[str]]:
        """Yields what a client needs to reach the server: its command, or the URL where it now runs."""
        if transport == "stdio":
            yield [*self.command, *self.stdio]
        else:
            with home.serve([*self.command, *self.http]) as url:
                yield [url]


def check_our_client(tally: Tally, home: Home, client: str, rmcp: str) -> None:
    servers = {
        "TypeScript": Server(["node", str(HERE / "server.ts")]),
        "Python": Server([sys.executable, str(HERE / "server.py")]),
        "rmcp": Server([rmcp, "server"], stdio=["stdio"], http=["http"]),
    }
    for (sdk, server), transport in product(servers.items(), TRANSPORTS):
        with tally.check(f"our client, {sdk} server, {transport}"), server.target(home, transport) as target:
            names = home.run([client, *target]).splitlines()
            expect(ADD.tool in names, f"listed only {names}")
            ADD.verify(home.run([client, "--call", ADD.tool, json.dumps(ADD.arguments), *target]))


def check_our_server(tally: Tally, home: Home, server: Server, rmcp: str) -> None:
    for sdk, era, transport in product([*SDK_CLIENTS, "rmcp"], REVISIONS, TRANSPORTS):
        with tally.check(f"our server, {sdk} client, {era}, {transport}"), server.target(home, transport) as target:
            if sdk == "rmcp":
                separator = ["--"] if transport == "stdio" else []
                home.run([rmcp, "interop-client", "--era", era, *separator, *target])
            else:
                [text] = call_with_sdk(home, sdk, era, target, [ADD])
                ADD.verify(text)


def main() -> int:
    def program(path: str) -> str:
        return str(Path(path).resolve())

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", type=program, required=True, help="the library's `client` example")
    parser.add_argument("--server", type=program, required=True, help="the library's `hello` example")
    parser.add_argument("--rmcp", type=program, required=True, help="the benchmark's `rmcp-peer`")
    paths = parser.parse_args()
    tally = Tally()
    with scratch_home() as home:
        check_our_client(tally, home, paths.client, paths.rmcp)
        check_our_server(tally, home, Server([paths.server]), paths.rmcp)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
