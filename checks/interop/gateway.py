"""The official clients, in both eras and on both transports, use five published servers through one gateway."""

import argparse
import json
import re
import secrets
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from harness import HERE, REVISIONS, SDK_CLIENTS, Call, Home, Tally, call_with_sdk, scratch_home


def published_servers(home: Home) -> dict[str, dict[str, object]]:
    """The `mcpServers` of the gateway's configuration. The home folder becomes the git server's repository."""

    def node(package: str, *args: str) -> dict[str, object]:
        script = HERE.parent / "node_modules/@modelcontextprotocol" / package / "dist/index.js"
        return {"command": "node", "args": [str(script), *args]}

    def python(module: str, *args: str) -> dict[str, object]:
        return {"command": sys.executable, "args": ["-m", module, *args]}

    home.run(["git", "init", "--quiet"])
    return {
        "everything": node("server-everything", "stdio"),
        "filesystem": node("server-filesystem", str(home.path)),
        "memory": node("server-memory") | {"env": {"MEMORY_FILE_PATH": str(home.path / "memory.jsonl")}},
        "git": python("mcp_server_git", "--repository", str(home.path)),
        "time": python("mcp_server_time", "--local-timezone", "UTC"),
    }


def prepare_calls(home: Home) -> list[Call]:
    """Plants a fresh word in a file and a commit, so that no answer to an earlier client can pass."""
    word = secrets.token_hex(8)
    note = home.path / "note.txt"
    note.write_text(word)
    author = ["-c", "user.name=Interop", "-c", "user.email=interop@example.com"]
    home.run(["git", *author, "commit", "--quiet", "--allow-empty", "--message", word])
    entity = {"name": word, "entityType": "word", "observations": [f"remembered {word}"]}
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    return [
        Call("everything__echo", {"message": word}, f"^Echo: {word}$"),
        Call("everything__trigger-sampling-request", {"prompt": word}, f"sampled: .*{word}"),
        Call("everything__trigger-elicitation-request", {}, "Name: elicited: Please provide inputs"),
        Call("everything__get-roots-list", {}, f"URI: {re.escape(home.path.as_uri())}"),
        Call("filesystem__read_text_file", {"path": str(note)}, f"^{word}$"),
        Call("memory__create_entities", {"entities": [entity]}, f"remembered {word}"),
        Call("memory__open_nodes", {"names": [word]}, f"remembered {word}"),
        Call("git__git_log", {"repo_path": str(home.path), "max_count": 1}, f"Message: .*{word}"),
        Call("time__convert_time", noon, r"T21:00:00\+09:00"),
    ]


def check_clients(tally: Tally, home: Home, transport: str, target: Sequence[str]) -> None:
    for sdk, era in product(SDK_CLIENTS, REVISIONS):
        name, calls, texts = f"{sdk} client, {era}, {transport}", prepare_calls(home), []
        with tally.check(f"{name}: negotiates, lists and calls"):
            texts = call_with_sdk(home, sdk, era, target, calls)
        for index, call in enumerate(calls if texts else []):
            with tally.check(f"{name}: {call.tool}"):
                call.verify(texts[index])


def check_stand_ins(tally: Tally, home: Home, binary: Path) -> None:
    """The official clients hold each result against its tool's output schema, which a preview or a handle fails."""
    server = {"counter": {"command": sys.executable, "args": [str(HERE / "server.py")]}}
    cases = {
        "a whole result": ({}, Call("counter__count", {"up_to": 2000}, r"1998\n1999$")),
        "a shortened result": ({"maxResultChars": 2000}, Call("counter__count", {"up_to": 2000}, "Shortened.*res_")),
        "a handle": (
            {"longCallSeconds": 0.2},
            Call("counter__count", {"up_to": 1, "seconds": 5}, "not finished.*res_"),
        ),
    }
    config = home.path / "stand-ins.json"
    for (what, (settings, call)), sdk, era in product(cases.items(), SDK_CLIENTS, REVISIONS):
        config.write_text(json.dumps({"mcpServers": server, "trunkline": settings}))
        with tally.check(f"{sdk} client, {era}: accepts {what} from a tool with an output schema"):
            call.verify(call_with_sdk(home, sdk, era, [str(binary), "serve", "--config", str(config)], [call])[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the trunkline binary")
    binary = parser.parse_args().binary.resolve()
    tally = Tally()
    with scratch_home() as home:
        config = home.path / "interop.json"
        config.write_text(json.dumps({"mcpServers": published_servers(home), "trunkline": {"discovery": "full"}}))
        serve = [str(binary), "serve", "--config", str(config)]
        check_clients(tally, home, "stdio", serve)
        with tally.check("the gateway serves HTTP"), home.serve([*serve, "--no-auth", "--http"]) as url:
            check_clients(tally, home, "HTTP", [url])
        check_stand_ins(tally, home, binary)
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
