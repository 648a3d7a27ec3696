"""An `add` tool on the official Python SDK: on stdio, or with `--http HOST:PORT` on HTTP."""

import argparse

from mcp.server import MCPServer

server = MCPServer("adder", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two integers."""
    return a + b


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--http", metavar="HOST:PORT")
    if address := parser.parse_args().http:
        host, port = address.split(":")
        server.run("streamable-http", host=host, port=int(port))
    else:
        server.run()
