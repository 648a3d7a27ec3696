"""`declarations.py BUILD CATALOG…`: every tool converts within each provider's rules, and its SDK takes the request.

The rules are written out again here, so that the check does not rest on the code that it checks.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from jsonschema import Draft202012Validator

from harness import CheckError, Tally, expect, scratch_home
from sdks import REQUESTS, Json, validate

OPENAI_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
ODD_SCHEMAS: Json = {
    "untyped": {},
    "either": {"oneOf": [{"properties": {"a": {"type": "array"}}}, {"properties": {"$top": {"type": "object"}}}]},
    "old.draft": {"type": "object", "properties": {"a": {"items": [{"format": "uri"}], "exclusiveMinimum": True}}},
    "long" * 31: {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"},
}


def within(schema: object) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        named = [inner for key in ("properties", "$defs", "definitions") for inner in schema.get(key, {}).values()]
        listed = [inner for key in ("anyOf", "oneOf", "allOf") for inner in schema.get(key, [])]
        for inner in [*named, *listed, schema.get("items"), schema.get("additionalProperties")]:
            yield from within(inner)


def check_rules(wire: str, name: str, schema: Json) -> None:
    longest = 64 if wire.startswith("openai") else 128
    broken = {
        "name": not re.fullmatch(r"mcp__[A-Za-z0-9_-]+", name) or len(name) > longest,
        "root type": schema.get("type") != "object",
        "draft 2020-12": not Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema),
    }
    if wire.startswith("gemini"):
        broken["$schema"] = "$schema" in schema
    else:
        broken["root combinator"] = bool(schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"})
    if wire == "anthropic":
        broken["argument name"] = not all(
            re.fullmatch(r"[\w.-]{1,64}", key, re.A) for key in schema.get("properties", {})
        )
    if wire.startswith("openai"):
        parts = list(within(schema))
        broken["items"] = any("array" in part.get("type", "") and "items" not in part for part in parts)
        broken["properties"] = any("object" in part.get("type", "") and "properties" not in part for part in parts)
        broken["format"] = any(part.get("format", "date") not in OPENAI_FORMATS for part in parts)
    expect(not any(broken.values()), f"{name} breaks the rules on {[rule for rule in broken if broken[rule]]}")


def request(wire: str, tools: list[Json], result: Json) -> Json:
    match wire:
        case "openai":
            rest: Json = {"messages": [result]}
        case "anthropic":
            rest = {"max_tokens": 1, "messages": [{"role": "user", "content": [result]}]}
        case "gemini":
            return {"tools": tools, "contents": [{"role": "user", "parts": [result]}]}
        case _:
            rest = {"input": [result]}
    return {"model": "any", "stream": True, "tools": tools, **rest}


def is_refused(wire: str, body: Json) -> bool:
    try:
        validate(wire, body)
    except CheckError:
        return True
    return False


def main(build: Path, catalogs: list[Path]) -> int:
    tally = Tally()
    with scratch_home() as home:
        lists = {file.stem: json.loads(file.read_text())["tools"] for file in catalogs}
        lists["odd"] = [{"name": name, "inputSchema": schema} for name, schema in ODD_SCHEMAS.items()]
        count = sum(map(len, lists.values()))
        for name, served in lists.items():
            # Without `_meta`, the tools that are only for an App's page are declared too.
            (home.path / f"{name}.json").write_text(json.dumps({"tools": [{**tool, "_meta": {}} for tool in served]}))
        servers = {name: {"command": str(build / "examples/mock"), "args": [f"{name}.json"]} for name in lists}
        (home.path / "config.json").write_text(json.dumps({"mcpServers": servers}))
        results = json.loads(home.run([str(build / "examples/results")]))
        for wire in REQUESTS:
            with tally.check(f"{wire}: {count} tools"):
                tools = json.loads(home.run([str(build / "trunkline"), "list", "--format", wire]))
                functions = (
                    tools[0]["functionDeclarations"] if wire == "gemini" else [it.get("function", it) for it in tools]
                )
                expect(len({it["name"] for it in functions}) == count, f"{len(functions)} functions, or a name twice")
                for it in functions:
                    check_rules(
                        wire, it["name"], it.get("parameters") or it.get("input_schema") or it["parametersJsonSchema"]
                    )
                validate(wire, request(wire, tools, results[wire]))
                misspelt = [{**tools[0], "paramters": {}}]
                expect(is_refused(wire, request(wire, misspelt, results[wire])), "the SDK's types accept anything")
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), [Path(name) for name in sys.argv[2:]]))
