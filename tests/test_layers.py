"""Each format declares its own rules, so the code that folds and routes knows none by name."""

import re

import pytest

from cases import TESTS

LAYERS = [
    TESTS.parent / engine / layer for engine in ("src", "python/streamfold/reference") for layer in ("response", "log")
]
NAMES = re.compile(
    r"(?i)ollama|open_?ai|anthropic|claude|gemini|google|vertex|bedrock|cohere(?!n)|groq|llama|mistral|perplexity|azure"
    r"|deepseek|litellm|vllm|baseten|copilot|openrouter|chatcmpl|formats(?:\.|::)(?:chat|responses)\b"
)


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: f"{layer.parent.name}/{layer.name}")
def test_no_format_or_vendor_is_named(layer):
    files = [path for path in layer.rglob("*") if path.suffix in (".py", ".rs")]
    assert files
    assert [(path.name, name) for path in files for name in NAMES.findall(path.read_text(encoding="utf-8"))] == []
