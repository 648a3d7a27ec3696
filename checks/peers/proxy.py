"""FastMCP's proxy, for the benchmark: `proxy.py URL HOST:PORT`."""

import sys

from fastmcp.server import create_proxy

host, port = sys.argv[2].split(":")
proxy = create_proxy(sys.argv[1])
proxy.run("http", host=host, port=int(port), json_response=True, show_banner=False, log_level="WARNING")
