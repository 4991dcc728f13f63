"""The data files with known answers, and how a result is held against one."""

import json
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
CAPTURES = TESTS / "captures"


def listed(pattern):
    for index in sorted(TESTS.glob(pattern)):
        for case in map(json.loads, index.read_bytes().splitlines()):
            if "file" in case:
                data = (index.parent / case["file"]).read_bytes()
            else:
                data = (
                    case["input"].encode("latin-1") if "input" in case else bytes.fromhex("".join(case["chunks_hex"]))
                )
            yield pytest.param(data, case, id=case.get("file") or case["name"])


def capture(name):
    return (CAPTURES / name).read_bytes()


def in_pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def _facts(response):
    calls = [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in response.tool_calls]
    lengths = {"text_length": len(response.text), "thinking_length": len(response.thinking)}
    facts = response.to_dict() | response.usage._asdict() | lengths
    return facts | {"tool_calls": calls, "kinds": [problem.kind for problem in response.problems]}


def assert_matches(response, expected):
    facts = _facts(response)
    for name, value in expected.items():
        if name == "status":
            assert response.status in (value if isinstance(value, list) else [value]), response.problems
        elif name == "error_contains":
            assert value in response.error
        elif name == "messages":
            assert response.to_messages() == value
        elif name == "timings":
            assert {key: facts["timings"][key] for key in value} == pytest.approx(value, abs=0.002)
        elif name == "tool_calls":
            assert len(facts[name]) == len(value)
            for call, wanted in zip(facts[name], value, strict=True):
                assert call == call | {key: part for key, part in wanted.items() if part or key != "id"}
        elif name == "completion_tokens" and response.format == "gemini":
            assert facts[name] - (facts["reasoning_tokens"] or 0) == value
        else:
            assert facts[name] == value, name


def assert_log_matches(responses, case):
    expected = case["responses"]
    if expected is None:
        assert responses
        assert "complete" not in [response.status for response in responses]
    elif "or_blames" in case and {response.status for response in responses} == {"malformed"}:
        assert any(case["or_blames"] in problem.message for response in responses for problem in response.problems)
    else:
        responses = sorted(responses, key=lambda response: response.byte_offset or 0)
        if case.get("any_order"):
            responses.sort(key=lambda response: response.usage.completion_tokens)
            expected = sorted(expected, key=lambda wanted: wanted["completion_tokens"])
        assert len(responses) == len(expected), responses
        for response, wanted in zip(responses, expected, strict=True):
            assert_matches(response, wanted)
