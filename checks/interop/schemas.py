"""Speaks each revision to the gateway, and validates all that it sends against that revision's JSON Schema."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema.validators import validator_for  # type: ignore[import-untyped]

from harness import Tally, expect, scratch_home

Message = dict[str, Any]
META = "io.modelcontextprotocol/"
CAPABILITIES: Message = {"elicitation": {}, "sampling": {}, "roots": {}}
ANSWERS: dict[str, Message] = {
    "roots/list": {"roots": []},
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "hi"}},
    "elicitation/create": {"action": "decline"},
}
TOOLS = ["simple_text", "audio_content", "multiple_content_types", "error_handling", "tool_with_progress"]
TOOLS += ["tool_with_logging", "missing_capability", "input_required_result_list_roots", "trigger_tool_change"]


def requests(revision: str) -> Iterator[tuple[str, Message, str]]:
    """Each request, and the type of its result."""
    if revision < "2026":
        info = {"name": "check", "version": "1"}
        hello = {"protocolVersion": revision, "capabilities": CAPABILITIES, "clientInfo": info}
        yield "initialize", hello, "InitializeResult"
        yield "resources/subscribe", {"uri": "test://watched-resource"}, "EmptyResult"
    else:
        yield "server/discover", {}, "DiscoverResult"
    yield "tools/list", {}, "ListToolsResult"
    yield "prompts/list", {}, "ListPromptsResult"
    yield "resources/list", {}, "ListResourcesResult"
    yield "resources/templates/list", {}, "ListResourceTemplatesResult"
    for uri in ("test://static-binary", "test://template/1/data", "test://missing"):
        yield "resources/read", {"uri": uri}, "ReadResourceResult"
    yield "prompts/get", {"name": "f__test_prompt_with_image"}, "GetPromptResult"
    reference = {"type": "ref/prompt", "name": "f__test_prompt_with_arguments"}
    yield "completion/complete", {"ref": reference, "argument": {"name": "arg1", "value": "p"}}, "CompleteResult"
    for tool in [*TOOLS, "no_such_tool", *(["streaming_elicitation"] if revision >= "2025-06" else [])]:
        yield "tools/call", {"name": f"f__test_{tool}", "arguments": {}}, "CallToolResult"


class Conversation:
    def __init__(self, gateway: subprocess.Popen[str], revision: str, schema: Message) -> None:
        self.gateway, self.revision, self.schema, self.validated = gateway, revision, schema, 0

    def validate(self, value: Message, kind: str) -> None:
        definitions = "$defs" if "$defs" in self.schema else "definitions"
        validator = validator_for(self.schema)({**self.schema, "$ref": f"#/{definitions}/{kind}"})
        faults = [error.message[:200] for error in validator.iter_errors(value)]
        expect(not faults, f"not a {kind}: {json.dumps(value)[:300]}: {faults}")
        self.validated += 1

    def send(self, message: Message) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.gateway.stdin, flush=True)

    def request(self, method: str, params: Message, kind: str) -> None:
        fields: Message = {"progressToken": "p"}
        if self.revision > "2026":
            fields |= {f"{META}protocolVersion": self.revision, f"{META}clientCapabilities": CAPABILITIES}
            fields[f"{META}logLevel"] = "debug"
        self.send({"id": f"r{self.validated}", "method": method, "params": {**params, "_meta": fields}})
        for line in self.gateway.stdout or ():
            message = json.loads(line)
            self.validate(message, "JSONRPCMessage")
            if "method" in message:
                self.validate(message, "ServerRequest" if "id" in message else "ServerNotification")
                if "id" in message:
                    self.send({"id": message["id"], "result": ANSWERS[message["method"]]})
            elif (result := message.get("result")) is None:
                return expect("missing" in str(params) or "no_such" in str(params), f"{params} failed: {message}")
            elif result.get("resultType") == "input_required":
                self.validate(result, "InputRequiredResult")
                answers = {key: ANSWERS[question["method"]] for key, question in result["inputRequests"].items()}
                retry = {**params, "inputResponses": answers, "requestState": result["requestState"]}
                return self.request(method, retry, kind)
            else:
                return self.validate(result, kind)
        return expect(False, "the gateway ended")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the trunkline binary")
    parser.add_argument("fixture", type=Path, help="the library's conformance example")
    parser.add_argument("schemas", type=Path, help="a folder with the specification's schemas, as REVISION.json")
    options, tally = parser.parse_args(), Tally()
    for file in sorted(options.schemas.glob("*.json")):
        with scratch_home() as home, tally.check(f"all that a {file.stem} client is sent fits its schema"):
            servers = {"f": {"command": str(options.fixture.resolve()), "args": ["server"]}}
            config = {"mcpServers": servers, "trunkline": {"discovery": "full"}}
            (home.path / "config.json").write_text(json.dumps(config))
            with home.start([str(options.binary.resolve()), "serve"], subprocess.PIPE, subprocess.PIPE) as gateway:
                conversation = Conversation(gateway, file.stem, json.loads(file.read_text()))
                for request in requests(file.stem):
                    conversation.request(*request)
                expect(conversation.validated > 50, f"only {conversation.validated} values were validated")
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
