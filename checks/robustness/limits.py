"""Each limit, under a cap on memory and time: it refuses by name, and the gateway goes on serving."""

import re
from collections.abc import Callable

from harness import expect
from raw_clients import Piped, Web, frame, has_failed, messages_on, text_of
from rig import MB, Rig

CAPPED = ["prlimit", "--data=600000000", "--cpu=40"]
OVER_A_MESSAGE = (64 << 20) + 1


def endless_line(client: Piped) -> str:
    """It is longer than the cap on memory."""
    client.write(frame(1, "tools/call", {"name": "own__look", "padding": ""})[:-4])
    for _ in range(700):
        client.write(b"x" * MB)
    client.write(b'"}}\n')
    return text_of(client.answer())


def large_answer(client: Piped) -> str:
    return text_of(client.call("own__look", bytes=OVER_A_MESSAGE))


def deep_arguments(client: Piped) -> str:
    call = frame(1, "tools/call", {"name": "own__look", "arguments": {"nested": None}})
    client.write(call.replace(b"null", b"[" * MB + b"]" * MB))
    return text_of(client.answer())


def many_calls(client: Piped) -> str:
    for number in range(1025):
        client.send(number, "own__look", act="hang")
    refusal = client.answer()
    expect(refusal["id"] == 1024, f"call {refusal['id']} was refused")
    for number in range(1024):
        client.write(frame(None, "notifications/cancelled", {"requestId": number}))
    return text_of(refusal)


def many_tools(client: Piped) -> str:
    return text_of(client.call("vast__look"))


def hungry_script(client: Piped) -> str:
    return text_of(client.call("run_script", code="const all = []; for (;;) all.push(new Array(1e5).fill(1))"))


def endless_script(client: Piped) -> str:
    return text_of(client.call("run_script", code="for (;;) {}"))


ON_STDIO: dict[Callable[[Piped], str], str] = {
    endless_line: "maxMessageBytes",
    large_answer: "maxMessageBytes",
    deep_arguments: "maxDepth",
    many_calls: "maxCallsInFlight",
    many_tools: "maxToolsPerServer",
    hungry_script: "maxScriptBytes",
    endless_script: "scriptSeconds",
}


def on_stdio(exceed: Callable[[Piped], str], rig: Rig) -> str:
    rig.configure(rig.server("own") | (rig.server("vast", 10_001) if exceed is many_tools else {}), scriptSeconds=3)
    with rig.start("serve", under=CAPPED) as gateway:
        client = Piped(gateway)
        refusal = exceed(client)
        expect(ON_STDIO[exceed] in refusal, f"{ON_STDIO[exceed]} is not named in: {refusal[:300]}")
        expect(text_of(client.call("own__look", tag="after")) == "after", "the next call failed")
        return f"peak {gateway.peak() / MB:.0f} MB"


def large_request_on_http(rig: Rig) -> str:
    rig.configure(rig.server("own"))
    with rig.serve_http(under=CAPPED) as gateway:
        client = Web(gateway.port(), "legacy")
        refusal = text_of(messages_on(client.send(1, "own__look", padding="x" * OVER_A_MESSAGE))[-1])
        expect("maxMessageBytes" in refusal, f"maxMessageBytes is not named in: {refusal[:300]}")
        expect(not has_failed(messages_on(client.send(2, "own__look"))[-1]), "the next call failed")
        return f"peak {gateway.peak() / MB:.0f} MB"


def stored_results(rig: Rig) -> str:
    limit = 20 * MB
    rig.configure(rig.server("own"), maxResultChars=10_000, maxStoredBytes=limit)
    with rig.start("serve", under=CAPPED) as gateway:
        client = Piped(gateway)
        handles = [re.findall(r"res_\w+", text_of(client.call("own__look", bytes=3 * MB)))[0] for _ in range(30)]
        oldest, newest = (client.call("read_result", handle=handles[index]) for index in (0, -1))
        expect("maxStoredBytes" in text_of(oldest) and not has_failed(newest), f"the oldest: {text_of(oldest)[:300]}")
        size = sum(file.stat().st_size for file in rig.state.glob("store.*"))
        expect(size < 2 * limit, f"the store has {size / MB:.0f} MB")
        return f"{size / MB:.0f} MB on disk after 90 MB of results"
