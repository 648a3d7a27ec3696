"""SIGKILL and a full disk leave the store and the audit valid."""

import json
import os
import random
import re
import shutil
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

from harness import expect
from raw_clients import Piped, has_failed, text_of
from rig import Rig
from unruly import padded

KILLS = 40
RESULT_CHARS = 300_000
SETTINGS = {"maxResultChars": 10_000}


def write(client: Piped, tag: str, handles: dict[str, str]) -> bool:
    """Makes a call whose result goes to the store, notes its handle, and tells whether it ran."""
    answer = client.call("own__write", tag=tag, bytes=RESULT_CHARS)
    handles |= dict.fromkeys(re.findall(r"res_\w+", text_of(answer)), tag)
    return not has_failed(answer)


def verify(rig: Rig, handles: dict[str, str]) -> str:
    rig.run("audit", "--verify")
    with closing(sqlite3.connect(rig.state / "store.sqlite")) as store:
        expect(store.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the store is damaged")
    recorded = {json.loads(line)["arguments"]["tag"] for line in rig.run("audit", "--json").splitlines()}
    writes = rig.received("write")
    expect(set(writes) <= recorded, f"writes are not in the audit: {sorted(set(writes) - recorded)[:5]}")
    expect(len(set(writes)) == len(writes) and bool(handles), "a write ran twice, or none was answered")
    expect(json.loads(rig.run("review", "--json"))["changes"] == [], "the pins are no longer whole")
    with rig.start("serve") as gateway:
        client = Piped(gateway)
        for handle, tag in handles.items():
            read = client.request("resources/read", {"uri": f"trunkline://results/{handle}"})
            expect(read.get("result", {}).get("contents", [{}])[0].get("text") == padded(tag, RESULT_CHARS), handle)
    return f"{len(writes)} writes on record, {len(handles)} results whole"


def killed(rig: Rig) -> str:
    rig.configure(rig.server("own", 50), **SETTINGS)
    chance, handles = random.Random(1), dict[str, str]()
    for run in range(KILLS):
        with rig.start("serve") as gateway, suppress(ConnectionError):
            # The first kills fall while the store is being made, and the last after the audit's first checkpoint.
            threading.Timer(chance.uniform(0.5, 1) * 1.5 * ((run + 1) / KILLS) ** 2, gateway.process.kill).start()
            client = Piped(gateway)
            for number in range(10_000):
                client.call("own__write", tag=f"<{run}.{number}>")
                if number % 200 == 0:
                    write(client, f"<{run}.{number} large>", handles)
    return f"{KILLS} kills, {verify(rig, handles)}"


def full_disk(rig: Rig) -> str:
    rig.configure(rig.server("own"), **SETTINGS)
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m tmpfs state && exec "$@"', "-"]
    handles: dict[str, str] = {}
    with rig.start("serve", under=mounting) as gateway:
        client = Piped(gateway)
        # Held open, the disk outlasts the gateway whose namespace it is in.
        held = os.open(f"/proc/{gateway.process.pid}/root{rig.state}", os.O_DIRECTORY)
        disk, refused = Path(f"/proc/self/fd/{held}"), 0
        for run, room in enumerate([0, 4096, 200_000]):
            expect(write(client, f"<{run}>", handles), "a write failed although there was room")
            (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - room))
            outcomes = [write(client, f"<{run}.{number}>", handles) for number in range(60)]
            refused += outcomes.count(False)
            expect(text_of(client.call("own__look", tag="read")) == "read", "a read failed on a full disk")
            (disk / "ballast").unlink()
        expect(refused > 0, "the disk never filled")
        expect(write(client, "<last>", handles) and "<last>" in handles.values(), "it did not recover")
    shutil.copytree(disk, rig.state, dirs_exist_ok=True)
    os.close(held)
    return f"{refused} writes refused, {verify(rig, handles)}"
