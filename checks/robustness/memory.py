"""What a client that stops reading, or a very large result, makes the gateway hold."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from harness import expect
from raw_clients import Piped, Web, has_failed, messages_on, text_of
from rig import MB, Gateway, Rig, at_rest
from unruly import padded

LOADS: dict[str, tuple[int, dict[str, object]]] = {
    "results": (60, {"bytes": 5 * MB}),
    "notifications": (200, {"act": "flood", "count": 150}),
}
"""How many calls, and their arguments: 300 MB of results, and 240 MB of notifications."""


def peak_under(limit: int, gateway: Gateway) -> str:
    peak = gateway.peak()
    expect(peak < limit, f"the peak was {peak / MB:.0f} MB")
    return f"peak {peak / MB:.0f} MB"


def peak_when_stuck(rig: Rig, gateway: Gateway) -> str:
    expect(at_rest(lambda: len(rig.received("look"))) > 0, "no call reached the server")
    at_rest(gateway.peak)
    return peak_under(100 * MB, gateway)


def unread_on_stdio(calls: int, arguments: Mapping[str, object], rig: Rig) -> str:
    rig.configure(rig.server("own"))
    with rig.start("serve") as gateway:
        client = Piped(gateway)
        for number in range(calls):
            client.send(number, "own__look", tag=f"<{number}>", **arguments)
        figures = peak_when_stuck(rig, gateway)
        for answer in (client.answer() for _ in range(20)):
            expect(text_of(answer).startswith(f"<{answer['id']}>"), f"reading on gave {text_of(answer)[:200]}")
        return figures


def unread_on_http(era: str, is_shared: bool, calls: int, arguments: Mapping[str, object], rig: Rig) -> str:
    rig.configure(rig.server("slow", shared=is_shared) | rig.server("other"))
    with rig.serve_http() as gateway, ThreadPoolExecutor(calls) as readers:
        client = Web(gateway.port(), era)
        connections = [client.send(number, "slow__look", tag=f"<{number}>", **arguments) for number in range(calls)]
        figures = peak_when_stuck(rig, gateway)
        # All modern clients without a token count as one.
        tool = "slow__write" if is_shared else "other__write"
        answer = messages_on(Web(gateway.port(), "legacy").send(1, tool, tag="next door"))[-1]
        expect(text_of(answer) == "next door", f"another client got {text_of(answer)[:200]}")
        expect(any(readers.map(lambda it: not has_failed(messages_on(it)[-1]), connections)), "reading on gave nothing")
        return figures


def paging(rig: Rig) -> str:
    rig.configure(rig.server("own"))
    whole, offset = padded("", 50 * MB), 0
    with rig.start("serve") as gateway:
        client = Piped(gateway)
        preview = text_of(client.call("call_read_tool", name="own__look", arguments={"bytes": len(whole)}))
        handle = re.findall(r"res_\w+", preview)[0]
        while offset < len(whole):
            page = text_of(client.call("read_result", handle=handle, offset=offset)).rpartition("\n[")[0]
            expect(page != "" and whole.startswith(page, offset), f"the page at {offset} is wrong")
            offset += len(page)
        found = text_of(client.call("read_result", handle=handle, grep=" 49999 "))
        expect(found.startswith("@49999000:"), f"grep gave {found[:100]}")
        return peak_under(150 * MB, gateway)
