"""Two tools on the official Python SDK: on stdio, or with `--http HOST:PORT` on HTTP."""

import argparse
import asyncio

from mcp.server import MCPServer

server = MCPServer("adder", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two integers."""
    return a + b


@server.tool()
async def count(up_to: int, seconds: float = 0) -> list[int]:
    """Counts, after a wait. The SDK gives it an output schema."""
    await asyncio.sleep(seconds)
    return list(range(up_to))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--http", metavar="HOST:PORT")
    if address := parser.parse_args().http:
        host, port = address.split(":")
        server.run("streamable-http", host=host, port=int(port))
    else:
        server.run()
