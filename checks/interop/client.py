"""The official Python client. Carries out the plan in its argument, as `harness.call_with_sdk` writes it."""

import asyncio
import json
import os
import sys
import time
from typing import Any

from mcp import Client, StdioServerParameters, types
from mcp.client import ClientRequestContext


# Each answer quotes its question, so a check on the answer covers both directions.
async def sample(context: ClientRequestContext, params: types.CreateMessageRequestParams) -> types.CreateMessageResult:
    content = types.TextContent(text=f"sampled: {text_of(params.messages[0].content_as_list)}")
    return types.CreateMessageResult(role="assistant", model="stand-in", content=content)


async def elicit(context: ClientRequestContext, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": f"elicited: {params.message}"})


def text_of(blocks: list[Any]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, types.TextContent))


async def wait_for_tools(client: Client, names: set[str]) -> None:
    """Polls, because a cold gateway lists its servers as they come up."""
    deadline = time.monotonic() + 60
    while missing := names - {tool.name for tool in (await client.list_tools()).tools}:
        if time.monotonic() > deadline:
            raise TimeoutError(f"never listed: {sorted(missing)}")
        await asyncio.sleep(0.25)


async def call(client: Client, name: str, arguments: dict[str, Any]) -> str:
    result = await client.call_tool(name, arguments)
    if result.is_error:
        raise RuntimeError(f"{name} failed: {text_of(result.content)}")
    return text_of(result.content)


async def main(plan: dict[str, Any]) -> None:
    async def list_roots(context: ClientRequestContext) -> types.ListRootsResult:
        return types.ListRootsResult(roots=[types.Root(uri=plan["root"])])

    first, *rest = plan["target"]
    is_url = first.startswith("http://")
    async with Client(
        first if is_url else StdioServerParameters(command=first, args=rest, env=dict(os.environ)),
        mode="legacy" if plan["era"] == "legacy" else "auto",
        sampling_callback=sample,
        elicitation_callback=elicit,
        list_roots_callback=list_roots,
        read_timeout_seconds=30,
        cache=None,
    ) as client:
        await wait_for_tools(client, {step["name"] for step in plan["calls"]})
        texts = [await call(client, **step) for step in plan["calls"]]
        print(json.dumps({"revision": client.protocol_version, "texts": texts}))


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
