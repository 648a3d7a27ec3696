"""Puts a gateway under abuse. Checks judge memory and counts, never speed."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import durability
import limits
import memory
import scale
import soak
from harness import REVISIONS, Tally
from rig import Rig, scratch_rig

CHECKS: dict[str, Callable[[Rig], str]] = {
    "soak: HTTP": soak.on_http,
    "soak: stdio": soak.on_stdio,
    **{f"unread: {name}, stdio": partial(memory.unread_on_stdio, *load) for name, load in memory.LOADS.items()},
    **{
        f"unread: {name}, {era} HTTP, {server} server": partial(memory.unread_on_http, era, server == "shared", *load)
        for name, load in memory.LOADS.items()
        for era in REVISIONS
        for server in ["own", "shared"]
    },
    "paging: 50 MB": memory.paging,
    **{f"limits: {case.__name__.replace('_', ' ')}": partial(limits.on_stdio, case) for case in limits.ON_STDIO},
    "limits: large request on HTTP": limits.large_request_on_http,
    "limits: stored results": limits.stored_results,
    "durability: SIGKILL": durability.killed,
    "durability: full disk": durability.full_disk,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/robustness", description=__doc__)
    parser.add_argument("binary", type=Path, help="the trunkline binary, best a release build")
    parser.add_argument("only", nargs="*", help="words from the names of the checks or rows to run")
    parser.add_argument("--scale", action="store_true", help="print time and memory at two sizes, and check nothing")
    arguments = parser.parse_intermixed_args()
    binary, tally = arguments.binary.resolve(), Tally()

    def is_wanted(name: str) -> bool:
        return not arguments.only or any(word in name for word in arguments.only)

    if arguments.scale:
        scale.print_table(binary, is_wanted)
        return 0
    for name in filter(is_wanted, CHECKS):
        with tally.check(name), scratch_rig(binary) as rig:
            print(f"     {CHECKS[name](rig)}")
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
