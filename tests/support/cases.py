"""The data files with known answers, and how a result is held against one."""

import json
import os
import pickle
from contextlib import suppress
from pathlib import Path

import pytest

from streamfold import LimitError, MalformedError, ServerError, TruncatedError

TESTS = Path(__file__).parents[1]
CAPTURES = TESTS / "captures"
RAISED = {"truncated": TruncatedError, "malformed": (MalformedError, LimitError), "error": ServerError}
RECORDED = os.environ.get("STREAMFOLD_RECORDED")
"""A folder of real recordings with an `expected.jsonl`, which some tests read too if it is there."""


def listed(pattern, folder=TESTS):
    for index in sorted(folder.glob(pattern)):
        for case in map(json.loads, index.read_bytes().splitlines()):
            if "file" in case:
                data = (index.parent / case["file"]).read_bytes()
            else:
                data = (
                    case["input"].encode("latin-1") if "input" in case else bytes.fromhex("".join(case["chunks_hex"]))
                )
            yield pytest.param(data, case, id=case.get("file") or case["name"])


def whole_answers(*patterns):
    """The cases that should be one complete response, among these and the recordings, each with its expected values."""
    cases = [case for pattern in patterns for case in listed(f"{pattern}/expected.jsonl")]
    for case in [*cases, *(listed("expected.jsonl", Path(RECORDED)) if RECORDED else ())]:
        data, facts = case.values
        if [wanted.get("status") for wanted in facts["responses"] or ()] == ["complete"] and not may_be_refused(facts):
            yield pytest.param(data, facts["responses"][0], id=case.id)


def may_be_refused(case):
    return "or_refused" in case or "or_blames" in case


def capture(name):
    return (CAPTURES / name).read_bytes()


def in_pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def deltas_of(sf, data):
    """Each as its kind, its text, its call's place, and whether it finishes that call. Reading stops at a fault."""
    seen = []
    with suppress(sf.StreamfoldError):
        seen.extend([delta.kind, delta.text, delta.index, delta.call is not None] for delta in sf.stream(data))
    return seen


def _facts(response):
    lengths = {"text_length": len(response.text), "thinking_length": len(response.thinking)}
    facts = response.to_dict() | response.usage._asdict() | lengths
    return facts | {"kinds": [problem.kind for problem in response.problems]}


def assert_matches(response, expected):
    facts = _facts(response)
    for name, value in expected.items():
        if name == "status":
            assert response.status in (value if isinstance(value, list) else [value]), response.problems
        elif name == "error_contains":
            assert value in response.error
        elif name == "messages":
            assert response.to_messages() == value
        elif name == "body":
            assert response.to_body() == value
        elif name == "partial_messages":
            assert response.to_messages(partial=True) == value
        elif name in ("has_problem", "lacks_problem"):
            assert (value in facts["kinds"]) == (name == "has_problem"), facts["kinds"]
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
    expected, statuses = case["responses"], {response.status for response in responses}
    said = " ".join(problem.message for response in responses for problem in response.problems)
    if "message_names" in case:
        assert (statuses, case["message_names"] in said) == ({"malformed"}, True), said
    elif expected is None or ("or_refused" in case and "complete" not in statuses):
        assert responses
        assert "complete" not in statuses
    elif "or_blames" in case and statuses == {"malformed"}:
        assert case["or_blames"] in said
    else:
        responses = sorted(responses, key=lambda response: response.byte_offset or 0)
        if case.get("any_order"):
            responses.sort(key=lambda response: response.usage.completion_tokens)
            expected = sorted(expected, key=lambda wanted: wanted["completion_tokens"])
        assert len(responses) == len(expected), responses
        for response, wanted in zip(responses, expected, strict=True):
            assert_matches(response, wanted)


def check_whole(sf, data, case):
    log, one = list(sf.iter_responses(data)), sf.collect(data, check=False)
    if data:
        assert_log_matches(log, case)
    if "deltas" in case:
        assert deltas_of(sf, data) == case["deltas"]
    if "collected" in case:
        assert_matches(one, case["collected"])
    elif len(case["responses"] or ()) == 1:
        assert_log_matches([one], case)
    else:
        assert one.status != "complete"
    assert pickle.loads(pickle.dumps(one)) == one
    if one.status == "complete":
        assert sf.collect(data) == one
    else:
        with pytest.raises(RAISED[one.status]):
            sf.collect(data)
    return log, one
