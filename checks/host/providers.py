"""A model on loopback that streams scripted replies in a provider's wire format."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sdks import Json


@dataclass(frozen=True)
class Reply:
    """Each costs 10 tokens in and 2 out."""

    text: str = ""
    calls: tuple[tuple[str, Json], ...] = ()


def halves(text: str) -> list[str]:
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def openai(reply: Reply) -> Iterator[Json | str]:
    deltas: list[Json] = [{"content": half} for half in halves(reply.text)]
    for index, (name, arguments) in enumerate(reply.calls):
        start = {"index": index, "id": f"c{index}", "type": "function", "function": {"name": name, "arguments": ""}}
        pieces = [{"index": index, "function": {"arguments": half}} for half in halves(json.dumps(arguments))]
        deltas += [{"tool_calls": [piece]} for piece in [start, *pieces]]
    yield from ({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.calls else "stop"}]}
    yield {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}
    yield "[DONE]"


def responses(reply: Reply) -> Iterator[Json]:
    yield from ({"type": "response.output_text.delta", "delta": half} for half in halves(reply.text))
    for index, (name, arguments) in enumerate(reply.calls):
        item = {"type": "function_call", "call_id": f"c{index}", "name": name, "arguments": ""}
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for half in halves(json.dumps(arguments)):
            yield {"type": "response.function_call_arguments.delta", "output_index": index, "delta": half}
    usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
    yield {"type": "response.completed", "response": {"id": "r", "status": "completed", "model": "m", "usage": usage}}


def anthropic(reply: Reply) -> Iterator[Json]:
    yield {"type": "message_start", "message": {"usage": {"input_tokens": 10, "output_tokens": 0}}}
    blocks: list[tuple[Json, str, str, str]] = [
        (
            {"type": "tool_use", "id": f"c{index}", "name": name, "input": {}},
            "input_json_delta",
            "partial_json",
            json.dumps(arguments),
        )
        for index, (name, arguments) in enumerate(reply.calls)
    ] or [({"type": "text", "text": ""}, "text_delta", "text", reply.text)]
    for index, (block, kind, member, whole) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for half in halves(whole):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, member: half}}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if reply.calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 2}}
    yield {"type": "message_stop"}


SIGNATURE = "c2lnbmVkIHRob3VnaHQh"


def gemini(reply: Reply) -> Iterator[Json]:
    yield from ({"candidates": [{"content": {"parts": [{"text": half}]}}]} for half in halves(reply.text))
    parts: list[Json] = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls]
    if parts:
        parts[0]["thoughtSignature"] = SIGNATURE
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 2, "totalTokenCount": 12}
    yield {
        "candidates": [{"content": {"parts": parts or [{"text": ""}]}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def interactions(reply: Reply) -> Iterator[Json]:
    if reply.calls:
        yield {"event_type": "step.delta", "index": 0, "delta": {"type": "thought_signature", "signature": SIGNATURE}}
    for half in halves(reply.text):
        yield {"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": half}}
    for index, (name, arguments) in enumerate(reply.calls, 1):
        yield {
            "event_type": "step.start",
            "index": index,
            "step": {"type": "function_call", "id": f"c{index}", "name": name},
        }
        for half in halves(json.dumps(arguments)):
            yield {"event_type": "step.delta", "index": index, "delta": {"type": "arguments_delta", "arguments": half}}
        yield {"event_type": "step.stop", "index": index}
    usage = {"total_input_tokens": 10, "total_output_tokens": 2}
    yield {"event_type": "interaction.completed", "interaction": {"id": "i", "status": "completed", "usage": usage}}


STREAMS: dict[str, Callable[[Reply], Iterator[Json | str]]] = {
    "openai": openai,
    "openai-responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "gemini-interactions": interactions,
}


@contextmanager
def scripted(wire: str, replies: list[Reply]) -> Iterator[tuple[str, list[Json]]]:
    """Yields the base URL, and the requests as they come."""
    requests: list[Json] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            for event in STREAMS[wire](replies[len(requests) - 1]):
                name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
                self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
