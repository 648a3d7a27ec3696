"""Runs the official conformance suite on the library alone, and on the gateway in front of it.

Some scenarios pass when nothing happens, so each must have checks of its own that succeeded, and each run a total.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import HERE, Home, Tally, expect, scratch_home

SUITE = HERE.parent / "node_modules" / "@modelcontextprotocol" / "conformance"
COMMAND = ["node", str(SUITE / "dist" / "index.js")]
# For each side and revision: how many scenarios are required, and how many of their checks must succeed.
REQUIRED = {
    ("server", "2025-11-25"): (30, 69),
    ("server", "2026-07-28"): (37, 120),
    ("client", "2025-11-25"): (18, 241),
    ("client", "2026-07-28"): (32, 406),
}
CLIENT_CREDENTIALS = ["auth/client-credentials-basic", "auth/client-credentials-jwt"]
# These test the specification's MUSTs or our extensions, though the suite does not score them.
UNSCORED = {
    ("server", "2025-11-25"): ["json-schema-2020-12", "server-session-lifecycle", "server-sse-polling"],
    ("server", "2026-07-28"): [
        "json-schema-2020-12",
        "http-header-validation",
        "http-custom-header-server-validation",
        *(f"tasks-{name}" for name in ("lifecycle", "capability-negotiation", "wire-fields", "request-state-removal")),
        *(f"tasks-{name}" for name in ("mrtr-input", "request-headers", "dispatch-and-envelope", "mrtr-composition")),
        "tasks-required-task-error",
    ],
    ("client", "2025-11-25"): ["json-schema-2020-12-preservation", *CLIENT_CREDENTIALS],
    ("client", "2026-07-28"): ["json-schema-2020-12-preservation", *CLIENT_CREDENTIALS],
}
SKILLS = {
    "server": ["skills-directory", "skills-enumeration", "skills-manifest"],
    "client": ["client-no-prefetch", "client-verify-digest", "client-verify-size", "client-verify-frontmatter"],
}


def required_scenarios(side: str, revision: str) -> list[str]:
    text = (SUITE / "requirements" / f"{revision}.yaml").read_text()
    section = re.search(rf"^{side}:\n((?:[ #].*\n|\n)*)", text, re.MULTILINE)
    return re.findall(r"^  - (\S+)", section.group(1) if section else "", re.MULTILINE)


def run_suite(home: Home, arguments: Sequence[str]) -> dict[str, list[dict[str, str]]]:
    """Gives each scenario's checks."""
    results = home.path / f"results-{len(list(home.path.glob('results-*')))}"
    results.mkdir()
    with home.start([*COMMAND, *arguments, "-o", str(results)], subprocess.DEVNULL) as suite:
        suite.wait(600)
    return {
        re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", str(file.parent.relative_to(results))): json.loads(file.read_text())
        for file in results.rglob("checks.json")
    }


def successes(scenario: str, checks: Sequence[dict[str, str]]) -> int:
    faults = [f"{check['id']}: {check.get('errorMessage')}" for check in checks if check["status"] == "FAILURE"]
    expect(not faults, f"{scenario}: {faults}")
    passed = [check["id"] for check in checks if check["status"] == "SUCCESS"]
    expect(any(name != "wire-schema-valid" for name in passed), f"{scenario} checked nothing")
    return len(passed)


def check(
    tally: Tally, home: Home, subject: str, side: str, target: Sequence[str], excused: Sequence[str] = ()
) -> None:
    for revision in ("2025-11-25", "2026-07-28"):
        results = run_suite(home, [side, *target, "--requirements", revision])
        required, (count, least) = required_scenarios(side, revision), REQUIRED[side, revision]
        with tally.check(f"{subject}, {revision}: {len(required)} of {count} required scenarios"):
            expect(len(required) == count, f"the suite requires {len(required)}")
            total = sum(successes(name, results.get(name, [])) for name in required)
            expect(total >= least, f"only {total} checks succeeded")
        unscored = [name for name in UNSCORED[side, revision] if name not in excused]
        with tally.check(f"{subject}, {revision}: {len(unscored)} unscored scenarios"):
            for name in unscored:
                successes(name, results.get(name, []))
    with tally.check(f"{subject}: skills"):
        for name in (f"sep-2640-{name}" for name in SKILLS[side]):
            successes(name, run_suite(home, [side, *target, "--scenario", name]).get(name, []))


def check_gateway(tally: Tally, home: Home, binary: str, transport: str, entry: dict[str, object]) -> None:
    config = home.path / f"{transport}.json"
    settings = {"discovery": "full", "policy": [{"tool": "*", "action": "allow"}]}
    servers = {"fixture": {**entry, "prefix": False, "trust": True}}
    config.write_text(json.dumps({"mcpServers": servers, "trunkline": settings}))
    # The gateway runs such a task on the client's behalf, where a server alone must refuse.
    excused = ["tasks-required-task-error"]
    with home.serve([binary, "serve", "--config", str(config), "--no-auth", "--http"]) as url:
        check(tally, home, f"gateway to {transport}", "server", ["--url", url], excused)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the trunkline binary")
    parser.add_argument("fixture", type=Path, help="the library's conformance example")
    parser.add_argument("--only", choices=["server", "client", "gateway"])
    options = parser.parse_args()
    binary, fixture, tally = str(options.binary.resolve()), str(options.fixture.resolve()), Tally()
    with scratch_home() as home, home.serve([fixture, "server"]) as url:
        if options.only in (None, "server"):
            check(tally, home, "library server", "server", ["--url", url])
        if options.only in (None, "client"):
            check(tally, home, "library client", "client", ["--command", f"{fixture} client", "--timeout", "90000"])
        if options.only in (None, "gateway"):
            check_gateway(tally, home, binary, "stdio", {"command": fixture, "args": ["server"]})
            check_gateway(tally, home, binary, "HTTP", {"url": url})
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
