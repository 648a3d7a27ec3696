"""Clients that can do what no SDK will: stop reading, vanish, and send what is too large."""

import json
import socket
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPConnection
from typing import Any

from harness import REVISIONS, expect
from rig import PATIENCE, Gateway

Message = dict[str, Any]
INITIALIZE = {"protocolVersion": REVISIONS["legacy"], "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": REVISIONS["modern"],
    "io.modelcontextprotocol/clientCapabilities": {},
}


def frame(request_id: object, method: str, params: Mapping[str, object]) -> bytes:
    named = {} if request_id is None else {"id": request_id}
    return json.dumps({"jsonrpc": "2.0", **named, "method": method, "params": params}).encode() + b"\n"


def calling(tool: str, arguments: Mapping[str, object]) -> Message:
    return {"name": tool, "arguments": arguments, "_meta": {"progressToken": arguments.get("tag", "token")}}


def text_of(answer: Message) -> str:
    """A result's text, or an error's message."""
    return str(answer["error"]["message"] if "error" in answer else answer["result"]["content"][0]["text"])


def has_failed(answer: Message) -> bool:
    return "error" in answer or bool(answer["result"].get("isError"))


class Piped:
    """A legacy client on stdio."""

    def __init__(self, gateway: Gateway) -> None:
        assert gateway.process.stdin and gateway.process.stdout
        self.input, self.output = gateway.process.stdin, gateway.process.stdout
        self.request("initialize", INITIALIZE)
        self.write(frame(None, "notifications/initialized", {}))

    def write(self, data: bytes) -> None:
        self.input.write(data)
        self.input.flush()

    def send(self, request_id: object, tool: str, **arguments: object) -> None:
        self.write(frame(request_id, "tools/call", calling(tool, arguments)))

    def answer(self) -> Message:
        """The next one, after any notifications."""
        while (line := self.output.readline()).endswith(b"\n"):
            if "method" not in (message := json.loads(line)):
                return dict(message)
        raise ConnectionResetError("the gateway has ended")

    def request(self, method: str, params: Mapping[str, object]) -> Message:
        self.write(frame("next", method, params))
        return self.answer()

    def call(self, tool: str, /, **arguments: object) -> Message:
        return self.request("tools/call", calling(tool, arguments))


class Web:
    """A client on HTTP, with a connection for each request."""

    def __init__(self, port: int, era: str) -> None:
        self.port, self.era = port, era
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.headers["MCP-Protocol-Version"] = REVISIONS[era]
        if era == "legacy":
            with self.open("POST", frame(0, "initialize", INITIALIZE)).getresponse() as response:
                self.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
            self.open("POST", frame(None, "notifications/initialized", {})).getresponse().close()

    def open(self, verb: str, body: bytes = b"", headers: Mapping[str, str] = {}) -> HTTPConnection:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        # Otherwise the kernel would hold what the gateway is being tested for holding.
        connection.sock = socket.socket()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        connection.sock.settimeout(PATIENCE)
        connection.sock.connect(("127.0.0.1", self.port))
        # A refusal may come before the whole request has gone.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.request(verb, "/mcp", body, {**self.headers, "Connection": "close", **headers})
        return connection

    def send(self, request_id: object, tool: str, **arguments: object) -> HTTPConnection:
        params = calling(tool, arguments)
        params["_meta"] |= MODERN_META if self.era == "modern" else {}
        named = {"Mcp-Method": "tools/call", "Mcp-Name": tool}
        return self.open("POST", frame(request_id, "tools/call", params), named)

    def close(self) -> None:
        if self.era == "legacy":
            self.open("DELETE").getresponse().close()


def messages_on(connection: HTTPConnection) -> list[Message]:
    """All that comes, as JSON or as events. The last is the answer."""
    with connection.getresponse() as response:
        lines = [line.removeprefix(b"data:").strip() for line in response.read().split(b"\n")]
    messages = [json.loads(line) for line in lines if line.startswith(b"{")]
    expect(bool(messages), f"a response with status {response.status} has no message")
    return messages
