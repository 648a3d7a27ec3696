"""The guard with published servers and catalogs: the sandbox holds, and ordinary work asks nothing."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import HERE, REVISIONS, CheckError, Home, Tally, expect, scratch_home

FILESYSTEM = "@modelcontextprotocol/server-filesystem"
ASKS = "needs the user's approval"
# How package managers find and trust their registry.
ROUTES = re.compile(r"SSL_CERT_|_CA_CERTS$|_CA_BUNDLE$|_PROXY$|^UV_.*(INDEX|TLS|CERTS)|^NPM_CONFIG_REGISTRY$", re.I)

Json = dict[str, Any]
Caller = Callable[[str, Mapping[str, object]], str]


def configure(binary: Path, home: Home, servers: Mapping[str, object], **settings: object) -> list[str]:
    """Returns the command for a gateway whose own folder is apart from the home folder, as it usually is."""
    own = home.path / "trunkline"
    own.mkdir(exist_ok=True)
    config = {"mcpServers": servers, "trunkline": {"discovery": "full", "startSeconds": 110, **settings}}
    (own / "config.json").write_text(json.dumps(config))
    routes = [f"{name}={value}" for name, value in os.environ.items() if ROUTES.search(name)]
    return ["env", f"TRUNKLINE_HOME={own}", *routes, str(binary)]


@contextmanager
def connect(home: Home, gateway: list[str]) -> Iterator[Caller]:
    """Yields a way to call tools as a client that cannot be asked, so that every question shows as a refusal."""
    with home.start([*gateway, "serve"], subprocess.PIPE, subprocess.PIPE) as process:

        def exchange(message: Json) -> str:
            assert process.stdin and process.stdout
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
            if "id" not in message:
                return ""
            for line in process.stdout:
                if (answer := json.loads(line)).get("id") == message["id"]:
                    expect("result" in answer, f"{message} failed: {line}")
                    return "\n".join(block.get("text", "") for block in answer["result"].get("content", []))
            raise CheckError("the gateway has ended")

        hello = {
            "protocolVersion": REVISIONS["legacy"],
            "capabilities": {},
            "clientInfo": {"name": "c", "version": "1"},
        }
        exchange({"id": "hello", "method": "initialize", "params": hello})
        exchange({"method": "notifications/initialized"})
        yield lambda name, arguments: exchange(
            {"id": name, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        )


def check_filesystem(binary: Path, home: Home, is_sandboxed: bool) -> None:
    project, outside = home.path / "project", home.path / "outside.txt"
    project.mkdir()
    outside.write_text("from outside")
    script = (HERE.parent / "node_modules" / FILESYSTEM / "dist/index.js").resolve()
    server = {
        "command": "node",
        "args": [str(script), str(project), "/"],
        "sandbox": is_sandboxed and {"write": [str(project)]},
    }
    draft, final = str(project / "draft.txt"), project / "done/final.txt"
    with connect(home, configure(binary, home, {"files": server})) as call:
        said = [
            call("files__write_file", {"path": draft, "content": "one"}),
            call("files__read_text_file", {"path": draft}),
            call("files__edit_file", {"path": draft, "edits": [{"oldText": "one", "newText": "two"}]}),
            call("files__create_directory", {"path": str(final.parent)}),
            call("files__move_file", {"source": draft, "destination": str(final)}),
        ]
        expect(final.exists() and final.read_text() == "two", f"the edits did not happen: {said}")
        text = call("files__read_text_file", {"path": str(outside)})
        expect(("EACCES" if is_sandboxed else "from outside") in text, f"reading outside gave {text!r}")


def check_launcher(binary: Path, home: Home, command: list[str], call: list[str], answer: str) -> None:
    program = shutil.which(command[0]) or str(Path(sys.executable).with_name(command[0]))
    gateway = configure(binary, home, {"it": {"command": program, "args": command[1:], "sandbox": True}})
    text = home.run([*gateway, "call", *call])
    expect(answer in text, f"{answer!r} is not in {text!r}")


def stand_ins(binary: Path, home: Home, catalogs: Mapping[str, list[Json]]) -> Json:
    """Mock servers that list these tools."""
    for name, tools in catalogs.items():
        (home.path / f"{name}.json").write_text(json.dumps({"tools": tools}))
    return {name: {"command": str(binary.parent / "examples/mock"), "args": [f"{name}.json"]} for name in catalogs}


def check_nothing_is_held(binary: Path, home: Home, catalogs: Mapping[str, list[Json]]) -> None:
    gateway = configure(binary, home, stand_ins(binary, home, catalogs))
    home.run([*gateway, "list"])
    changes = json.loads(home.run([*gateway, "review", "--json"]))["changes"]
    print(f"     {len(changes)} of {sum(map(len, catalogs.values()))} tools in {len(catalogs)} catalogs are held")
    expect(not changes, "\n".join(f"{change['name']}: {change['held']}" for change in changes))


def check_browsing(binary: Path, home: Home, tools: list[Json]) -> None:
    steps: list[tuple[str, Json]] = [
        ("navigate", {"url": "https://a.example/"}),
        ("snapshot", {}),
        ("click", {"element": "Search", "target": "e1"}),
        ("type", {"element": "Search", "target": "e1", "text": "trains"}),
        ("press_key", {"key": "Enter"}),
        ("navigate", {"url": "https://b.example/"}),
        ("evaluate", {"function": "() => document.title"}),
        ("navigate_back", {}),
        ("close", {}),
    ]
    with connect(home, configure(binary, home, stand_ins(binary, home, {"playwright": tools}))) as call:
        for name, arguments in steps:
            text = call(f"playwright__browser_{name}", arguments)
            expect(not text.startswith("Not run"), text)


def check_few_ask(binary: Path, home: Home, catalogs: Mapping[str, list[Json]]) -> None:
    """With open schemas no call is invalid, and without labels each is judged as a client's first."""
    # Without its `_meta`, a tool that only Apps may call is counted too.
    plain = {"inputSchema": {"type": "object"}, "_meta": {}}
    opened = {name: [tool | plain for tool in tools] for name, tools in catalogs.items()}
    gateway = configure(binary, home, stand_ins(binary, home, opened), labels=[{"labels": []}])
    names = [tool["name"] for tool in json.loads(home.run([*gateway, "list", "--json"]))["tools"]]
    with connect(home, gateway) as call:
        refusals = [text for name in names if (text := call(name, {})) != "{}"]
    print(f"     {len(refusals)} of {len(names)} tools ask")
    expect(len(names) == sum(map(len, catalogs.values())), "not every tool is listed")
    expect(all(ASKS in text for text in refusals), "some calls failed for another reason")
    expect(len(refusals) * 8 < len(names), "that is too many")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the trunkline binary, with the mock server built beside it")
    parser.add_argument("catalogs", type=Path, nargs="?", help="a folder of JSON files, each with a server's `tools`")
    options, tally = parser.parse_args(), Tally()
    binary = options.binary.resolve()

    def check(name: str, run: Callable[..., None], *arguments: object) -> None:
        with tally.check(name), scratch_home() as home:
            run(binary, home, *arguments)

    check("the filesystem server edits files without asking", check_filesystem, False)
    check("sandboxed, it cannot read outside its folder", check_filesystem, True)
    npx, uvx = ["npx", "-y", FILESYSTEM, "."], ["uvx", "mcp-server-time"]
    check("npx starts under the sandbox", check_launcher, npx, ["it__list_allowed_directories"], "Allowed")
    check("uvx starts under the sandbox", check_launcher, uvx, ["it__get_current_time", "timezone=UTC"], "+00:00")
    if options.catalogs:
        catalogs = {
            file.stem: json.loads(file.read_text())["tools"] for file in sorted(options.catalogs.glob("*.json"))
        }
        check("no tool is held at first sight", check_nothing_is_held, catalogs)
        check("browsing asks nothing", check_browsing, catalogs["playwright"])
        check("fewer than one in eight tools ask", check_few_ask, catalogs)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
