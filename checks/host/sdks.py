"""Whether the types of a provider's own SDK accept a request. No provider is reached."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import interactions, types
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from harness import CheckError

Json = dict[str, Any]


class GenerateContent(BaseModel):
    """The SDK has a type for each member of this request, and none for the whole."""

    contents: list[types.Content]
    tools: list[types.Tool] | None = None
    instruction: types.Content | None = Field(None, alias="systemInstruction")
    config: types.GenerationConfig | None = Field(None, alias="generationConfig")


REQUESTS: Json = {
    "openai": CompletionCreateParamsStreaming,
    "openai-responses": ResponseCreateParamsStreaming,
    "anthropic": MessageCreateParamsStreaming,
    "gemini": GenerateContent,
    "gemini-interactions": interactions.CreateModelInteractionParamsStreaming,
}


@cache
def adapter(wire: str) -> TypeAdapter[Any]:
    # Pydantic takes no settings for a bare TypedDict or model, and does for a union.
    return TypeAdapter(REQUESTS[wire] | None, config=ConfigDict(arbitrary_types_allowed=True))


def exhaust(value: object) -> None:
    """Pydantic validates the entries of an `Iterable` only as they are read."""
    if isinstance(value, dict | list | Iterator):
        for inner in value.values() if isinstance(value, dict) else value:
            exhaust(inner)


def validate(wire: str, request: Json) -> None:
    try:
        exhaust(adapter(wire).validate_python(request, extra="forbid"))
    except ValidationError as error:
        raise CheckError(f"the SDK refuses the request: {str(error)[:1500]}") from error
