"""Servers that crash, hang, flood and stall, and clients that vanish."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import expect
from raw_clients import Piped, Web, has_failed, messages_on, text_of
from rig import MB, Rig, at_rest, eventually

ROUNDS, CLIENTS, CALLS = 12, 6, 60
ACTS = {"answer": 80, "vanish": 6, "hang": 5, "repeat": 3, "flood": 3, "stall": 1, "crash": 2}


def visit(port: int, seed: int) -> Counter[str]:
    """One client's calls. All clients use the same request ids, so that a mix-up would go unnoticed by id alone."""
    chance, outcomes = random.Random(seed), Counter[str]()
    client = Web(port, ["legacy", "modern"][seed % 2])
    for number in range(1, CALLS + 1):
        [act], tag = chance.choices(list(ACTS), list(ACTS.values())), f"<{seed}.{number}>"
        tool = chance.choice(["own__look", "own__write", "common__look", "common__write"])
        connection = client.send(number, tool, tag=tag, act=act, bytes=chance.choice([0, 0, 2000, 100_000]))
        if act in ("vanish", "hang"):
            assert connection.sock
            connection.sock.recv(act == "hang")
            connection.close()
            outcomes["abandoned"] += 1
            continue
        *notifications, answer = messages_on(connection)
        tokens = {note["params"].get("progressToken", tag) for note in notifications}
        expect(answer.get("id") == number and tokens <= {tag}, f"{tag} got another call's messages")
        expect(has_failed(answer) or text_of(answer).startswith(tag), f"{tag} got {text_of(answer)[:40]}")
        outcomes["failed" if has_failed(answer) else "answered"] += 1
    client.close()
    return outcomes


def on_http(rig: Rig) -> str:
    rig.configure(rig.server("own") | rig.server("common", shared=True))
    outcomes, heaps, descriptors = Counter[str](), [], []
    with rig.serve_http() as gateway, ThreadPoolExecutor(CLIENTS) as pool:
        for number in range(ROUNDS):
            seeds = range(number * CLIENTS, (number + 1) * CLIENTS)
            outcomes += sum(pool.map(partial(visit, gateway.port()), seeds), Counter[str]())
            if number in (ROUNDS // 3, ROUNDS - 1):
                # The last call may have crashed a server, whose pipes would then be missing from the count.
                for tool in ["own__look", "common__look"]:
                    messages_on(Web(gateway.port(), "modern").send(1, tool))
                descriptors.append(at_rest(gateway.descriptors))
                heaps.append(gateway.heap())
    writes = Counter(rig.received("write"))
    figures = f"{dict(outcomes)}, heap {heaps[0] / MB:.0f} to {heaps[1] / MB:.0f} MB, descriptors {descriptors}"
    expect(outcomes["failed"] > 0 and outcomes["answered"] > outcomes.total() / 2, f"not the mix intended: {figures}")
    expect(max(writes.values()) == 1, f"writes ran twice: {writes.most_common(3)}")
    expect(heaps[1] < heaps[0] + 10 * MB and descriptors[1] <= descriptors[0], f"it grows: {figures}")
    rig.run("audit", "--verify")
    return figures


def on_stdio(rig: Rig) -> str:
    """The app closes both pipes in the middle of a call, and sends no signal."""
    rig.configure(rig.server("own"))
    acts = ["hang", "flood", "stall", "crash"]
    for act in acts:
        with rig.start("serve") as gateway:
            client = Piped(gateway)
            client.send(1, "own__write", tag=act, act=act, count=20_000)
            eventually("the call has arrived", partial(lambda tag: tag in rig.received("write"), act))
            client.input.close()
            client.output.close()
            eventually(f"all processes have ended after a {act}", lambda: not rig.processes())
    expect(rig.received("write") == acts, f"the server received {rig.received('write')}")
    return f"{len(acts)} gateways ended by themselves"
