"""The published command-line apps accept what `connect` writes. Run it in a network with only loopback."""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import Home, Tally, expect, scratch_home


@dataclass(frozen=True)
class App:
    name: str
    program: str
    file: str
    text: str
    """Its file, with one server."""


SERVERS = '"mcpServers": {"mock": {"command": PROGRAM, "args": [CATALOG]}}'
APPS = [
    App("claude-code", "claude", ".claude.json", "{" + SERVERS + "}"),
    App("codex", "codex", ".codex/config.toml", "[mcp_servers.mock]\ncommand = PROGRAM\nargs = [CATALOG]\n"),
    App(
        "gemini-cli",
        "gemini",
        ".gemini/settings.json",
        '{"security": {"folderTrust": {"enabled": false}}, ' + SERVERS + "}",
    ),
    App(
        "opencode",
        "opencode",
        ".config/opencode/opencode.json",
        '{"mcp": {"mock": {"type": "local", "command": [PROGRAM, CATALOG]}}}',
    ),
]


def codex_tools(home: Home) -> str:
    """`codex mcp list` starts nothing, so its app server is asked, as its own screens do."""
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "check", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "mcpServerStatus/list", "params": {}},
    ]
    with home.start(["timeout", "100", "codex", "app-server"], subprocess.PIPE, subprocess.PIPE) as codex:
        assert codex.stdin and codex.stdout
        print(*map(json.dumps, messages), sep="\n", file=codex.stdin, flush=True)
        return next((line for line in codex.stdout if json.loads(line).get("id") == 2), "no answer")


def expect_connected(app: App, home: Home) -> None:
    if app.name == "codex":
        listed = codex_tools(home)
        expect("mock__look" in listed, listed)
    else:
        listed = home.run(["sh", "-c", f"{app.program} mcp list 2>&1"])
        plain = re.sub(r"\x1b\[[0-9;]*m", "", listed)
        expect(re.search(r"trunkline.*\b[Cc]onnected", plain) is not None and "mock" not in plain, plain)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("mock", type=Path)
    options, tally = parser.parse_args(), Tally()
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        sys.exit("this network has a route out; run it under `unshare -n`")
    binary = str(options.binary.resolve())
    for app in APPS:
        with scratch_home() as home:
            catalog, file = home.path / "catalog.json", home.path / app.file
            catalog.write_text(json.dumps({"tools": [{"name": "look", "inputSchema": {"type": "object"}}]}))
            file.parent.mkdir(parents=True, exist_ok=True)
            text = app.text.replace("PROGRAM", json.dumps(str(options.mock.resolve())))
            file.write_text(text.replace("CATALOG", json.dumps(str(catalog))))
            with tally.check(f"{app.name} on stdio"):
                home.run([binary, "connect", app.name])
                expect_connected(app, home)
            with tally.check(f"{app.name} at a URL"), home.serve([binary, "serve", "--http"]) as url:
                home.run([binary, "connect", app.name, "--url", url])
                expect_connected(app, home)
            with tally.check(f"{app.name} has its server back"):
                home.run([binary, "disconnect", app.name])
                listed = home.run(["sh", "-c", f"{app.program} mcp list 2>&1"])
                expect("mock" in listed and "serve" not in listed.replace("server", ""), listed)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
