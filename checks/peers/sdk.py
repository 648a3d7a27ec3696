"""The benchmark's server on the official Python SDK: `sdk.py DATA [HOST:PORT]`."""

import json
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent, Tool

data = json.loads(Path(sys.argv[1]).read_text())
fillers = [Tool.model_validate(filler) for filler in data["fillers"]]


class Peer(MCPServer):
    async def list_tools(self) -> list[Tool]:
        return [*await super().list_tools(), *fillers]


server = Peer("peer", log_level="WARNING")


@server.tool(structured_output=False)
async def echo(text: str) -> str:
    return text


@server.tool(structured_output=False)
async def text(bytes: int) -> str:
    return str(data["text"][:bytes])


@server.tool()
async def rows(n: int) -> CallToolResult:
    table = {"rows": data["table"]["rows"][:n]}
    return CallToolResult(content=[TextContent(type="text", text=json.dumps(table))], structured_content=table)


if sys.argv[2:]:
    host, port = sys.argv[2].split(":")
    server.run("streamable-http", host=host, port=int(port), json_response=True)
else:
    server.run()
