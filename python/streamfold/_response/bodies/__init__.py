"""Each format's unstreamed body, the messages for the next request that are cut from it, and calls' results."""

from typing import Any, Protocol

from streamfold._response.answer import Answer, Json
from streamfold._response.bodies import anthropic, bedrock, chat, cohere, gemini, ollama, responses
from streamfold._types import ToolCall


class Shapes(Protocol):
    def body(self, answers: list[Answer], /) -> Json:
        """From each choice's answer."""

    def messages(self, answer: Answer, /) -> list[Json]:
        """With only the calls that `answer.to_send` has."""

    def results(self, turn: list[Json], pairs: list[tuple[ToolCall, Any]], /) -> list[Json]:
        """What follows the messages of `turn`."""


SHAPES: dict[str | None, Shapes] = {
    "ollama-chat": ollama,
    "ollama-generate": ollama,
    "openai-chat": chat,
    "openai-completions": chat,
    "openai-responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock-converse": bedrock,
    "cohere": cohere,
}
WITHOUT_MESSAGES = ("ollama-generate", "openai-completions")
