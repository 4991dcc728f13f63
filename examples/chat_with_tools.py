"""A chat loop with a tool, over httpx.

python examples/chat_with_tools.py http://127.0.0.1:11434/api/chat llama3.2 "Weather in Paris?"

An OpenAI-style /v1/chat/completions URL works as well.
"""

from __future__ import annotations

import sys
from typing import Any

import httpx

import streamfold as sf

MAX_TURNS = 4
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "get_weather", "description": "The weather now", "parameters": CITY}}
]


def run(call: sf.ToolCall) -> str:
    return f"Sunny in {call.arguments.get('city')}" if call.name == "get_weather" else "There is no such tool"


def chat(url: str, model: str, question: str) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    with httpx.Client(timeout=None) as client:
        for _ in range(MAX_TURNS):
            request = {"model": model, "messages": messages, "tools": TOOLS, "stream": True}
            with client.stream("POST", url, json=request) as reply:
                stream = sf.stream(reply, timeout=120)
                for delta in stream:
                    if delta.kind == "text":
                        print("".join(c for c in delta.text if c.isprintable() or c in "\n\t"), end="", flush=True)
            # A cut-off answer or half a call has raised by the end of this line.
            messages += stream.response.to_messages()
            for call in stream.response.tool_calls:
                messages.append({"role": "tool", "tool_call_id": call.id, "content": run(call)})
            if not stream.response.tool_calls:
                break
    print()
    return messages


if __name__ == "__main__":
    chat(*sys.argv[1:])
