"""A stdio server that misbehaves on request: `unruly.py JOURNAL TOOLS`.

It has the read-only tool `look`, the tool `write`, and further tools up to TOOLS. A call answers with its `tag`,
padded to `bytes` characters, after doing what its `act` says. Each call is noted in the journal as `TOOL TAG`.
The descriptions change once there is a file named `upgraded` in the working folder.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

VERBS = ["list", "create", "update", "close", "export"]


def padded(tag: str, size: int) -> str:
    """Numbered lines, so that a piece that is lost or out of place shows."""
    lines = "".join(f"{number:>9} {'.' * 989}\n" for number in range(size // 1000 + 1)) if size else ""
    return (tag + lines)[: max(size, len(tag))]


def tools(server: str, count: int, wording: str) -> list[dict[str, Any]]:
    def further(number: int) -> dict[str, Any]:
        verb, noun = VERBS[number % len(VERBS)], f"{server}_item{number}"
        fields = {name: {"type": "string", "description": f"The {name}_of_{noun} to use."} for name in "abc"}
        description = f"Will {verb} a {noun} {wording}. Takes the parent_id that was given with it."
        schema = {"type": "object", "properties": fields, "required": ["a"]}
        return {"name": f"{verb}_{noun}", "description": description, "inputSchema": schema}

    anything = {"type": "object"}
    look = {"name": "look", "inputSchema": anything, "annotations": {"readOnlyHint": True}}
    return [look, {"name": "write", "inputSchema": anything}, *map(further, range(count - 2))]


def send(**message: object) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def flood(token: object, count: int) -> None:
    for step in range(count):
        send(method="notifications/progress", params={"progressToken": token, "progress": step, "message": "x" * 4000})
        send(method="notifications/message", params={"level": "error", "data": "x" * 4000})
        print("not JSON")
        print("x" * 1000, file=sys.stderr)


def call(request_id: object, params: dict[str, Any]) -> None:
    arguments, token = params["arguments"], params.get("_meta", {}).get("progressToken", 0)
    result = {"content": [{"type": "text", "text": padded(arguments.get("tag", ""), arguments.get("bytes", 0))}]}
    match arguments.get("act"):
        case "crash":
            os.write(1, b'{"jsonrpc":"2.0","id":')
            os._exit(9)
        case "hang":
            send(method="notifications/progress", params={"progressToken": token, "progress": 0})
            return
        case "stall":
            time.sleep(0.1)
        case "flood":
            flood(token, arguments.get("count", 50))
        case "repeat":
            send(id=request_id, result=result)
    send(id=request_id, result=result)


def main(journal_path: str, count: str) -> None:
    journal = os.open(journal_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for line in sys.stdin:
        match json.loads(line):
            case {"id": request_id, "method": "initialize"}:
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "unruly", "version": "1"}}
                send(id=request_id, result={"protocolVersion": "2025-11-25", **about})
            case {"id": request_id, "method": "tools/list"}:
                wording = "since the upgrade" if Path("upgraded").exists() else "as ever"
                send(id=request_id, result={"tools": tools(Path(journal_path).stem, int(count), wording)})
            case {"id": request_id, "method": "tools/call", "params": params}:
                os.write(journal, f"{params['name']} {params['arguments'].get('tag', '')}\n".encode())
                call(request_id, params)
            case {"id": request_id, "method": _}:
                send(id=request_id, error={"code": -32601, "message": "no such method"})


if __name__ == "__main__":
    main(*sys.argv[1:])
