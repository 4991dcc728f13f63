"""One chat loop with a tool, over the ollama, openai or anthropic SDK.

python examples/chat_with_tools.py ollama llama3.2 "Weather in Paris?"

Each SDK takes its address and its key from its usual environment variables.
"""

import sys
from collections.abc import Callable
from typing import Any

import streamfold as sf

MAX_TURNS = 4
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "get_weather", "description": "The weather now"}
FUNCTIONS: list[Any] = [{"type": "function", "function": {**WEATHER, "parameters": CITY}}]

Ask = Callable[[list[Any]], Any]
"""Sends the messages, and returns the SDK's own stream."""


def with_ollama(model: str) -> Ask:
    import ollama

    client = ollama.Client()
    return lambda messages: client.chat(model, messages, tools=FUNCTIONS, stream=True)


def with_openai(model: str) -> Ask:
    import openai

    create = openai.OpenAI().chat.completions.create
    return lambda messages: create(model=model, messages=messages, tools=FUNCTIONS, stream=True)


def with_anthropic(model: str) -> Ask:
    import anthropic

    create = anthropic.Anthropic().messages.create
    tools: list[Any] = [{**WEATHER, "input_schema": CITY}]
    return lambda messages: create(model=model, messages=messages, tools=tools, max_tokens=1024, stream=True)


SDKS = {"ollama": with_ollama, "openai": with_openai, "anthropic": with_anthropic}


def run(call: sf.ToolCall) -> str:
    if call.name != "get_weather" or call.arguments is None:
        return "There is no such tool"
    return f"Sunny in {call.arguments.get('city')}"


def chat(ask: Ask, question: str) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    for _ in range(MAX_TURNS):
        stream = sf.stream(ask(messages), timeout=120)
        for delta in stream:
            if delta.kind == "text":
                # A model's text must not steer the terminal.
                print("".join(c for c in delta.text if c.isprintable() or c in "\n\t"), end="", flush=True)
        # A cut-off answer has raised by now, so no tool runs for one.
        response = stream.response
        messages += response.to_messages(results=[run(call) for call in response.tool_calls])
        if not response.tool_calls:
            break
    print()
    return messages


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in SDKS:
        sys.exit(__doc__)
    chat(SDKS[sys.argv[1]](sys.argv[2]), sys.argv[3])
