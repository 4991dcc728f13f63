import json
import pickle
import random
from datetime import UTC, datetime

import pytest

from benchmarks import answers, wire
from streamfold import Delta, LimitError, MalformedError, TruncatedError
from support.cases import TESTS, capture, in_pieces, listed

ANSWER = answers.Answer(
    "m", ["So", "…"], ["안녕", ' "a"', "\n"], ['{"q"', ':"x', '"}'], 12, 1_790_000_000 * 10**9, 10**7
)
FORMATS = pytest.mark.parametrize("name", wire.WRITERS)


def stream_of(name):
    return b"".join(chunk.data for chunk in wire.WRITERS[name](random.Random(1), ANSWER))


@FORMATS
def test_every_format_folds_and_streams_the_same_answer(sf, name):
    stream = sf.stream(in_pieces(stream_of(name), 1))
    deltas = list(stream)
    response = stream.response
    assert (response.format, response.status, response.text) == (name, "complete", '안녕 "a"\n')
    assert response.model == (None if name in ("bedrock-converse", "cohere") else "m")
    assert response.thinking == ("" if name == "openai-completions" else "So…")
    assert response.usage.completion_tokens == ANSWER.tokens - len(ANSWER.arguments) * (name == "ollama-generate")
    has_calls = name not in ("ollama-generate", "openai-completions")
    assert [(call.name, call.arguments) for call in response.tool_calls] == [("search", {"q": "x"})] * has_calls
    assert response.finish_reason == ("tool_calls" if has_calls else "stop")
    joined = {
        kind: "".join(delta.text for delta in deltas if delta.kind == kind)
        for kind in ("text", "thinking", "tool_call")
    }
    assert joined == {"text": response.text, "thinking": response.thinking, "tool_call": '{"q":"x"}' * has_calls}
    assert {(delta.index, delta.name) for delta in deltas if delta.kind == "tool_call"} <= {(0, "search")}


RESAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "trailing blank lines": lambda text: (text + "\n \n\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines lost": lambda text: text.replace("\n\n", "\n").encode(),
    "indented": lambda text: text.replace("\n", "\n    ").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "curl -i": lambda text: b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\ncontent-type: a/b\r\n\r\n" + text.encode(),
    "curl -w": lambda text: text.encode() + b"200 0.52\n",
}


@FORMATS
@pytest.mark.parametrize("resave", RESAVINGS.values(), ids=RESAVINGS)
def test_a_resaved_stream_gives_the_clean_result(sf, name, resave):
    def essence(response):
        return response.to_dict() | dict.fromkeys(("line", "byte_offset", "problems", "http_status"))

    data = resave(stream_of(name).decode().replace("\r\n", "\n"))
    assert (
        list(map(essence, [sf.collect(data), *sf.iter_responses(data)])) == [essence(sf.collect(stream_of(name)))] * 2
    )


def test_a_pretty_printed_body(sf):
    body = capture("ollama-v1chat-tool-nostream.json")
    assert sf.collect(json.dumps(json.loads(body), indent=2).encode()).choices == sf.collect(body).choices
    assert sf.collect(body).tool_calls


def test_speeds_count_only_uncached_prompt_tokens(sf):
    response = sf.collect(TESTS / "vectors/basics/v1-cached-prompt.sse")
    assert round(response.timings.prompt_tokens_per_second, 1) == 10.3
    assert "inflated_prompt_speed" in [problem.kind for problem in response.problems]


def test_a_response_is_an_immutable_value(sf):
    response = sf.collect(capture("ollama-generate-stop.ndjson"))
    assert response.started_at == datetime(2027, 1, 2, 16, 49, 19, 105322, UTC)
    assert response.last_record["context"][:2] == [1, 4093]
    assert len({response, pickle.loads(pickle.dumps(response))}) == 1
    with pytest.raises(AttributeError):
        response.text = "other"
    with pytest.raises(MalformedError, match="no messages"):
        response.to_messages()


def test_logprobs_are_joined(sf):
    response = sf.collect(capture("ollama-chat-logprobs.ndjson"))
    assert "".join(entry["token"] for entry in response.logprobs) == response.text


def test_half_a_tool_call_is_never_offered(sf):
    data = stream_of("anthropic")
    with pytest.raises(TruncatedError) as caught:
        sf.collect(data[: data.index(b'"\\"}"')])
    [call] = caught.value.response.tool_calls
    assert (call.raw_arguments, call.arguments) == ('{"q":"x', None)
    with pytest.raises(TruncatedError):
        caught.value.response.to_messages()


def test_the_state_so_far_after_a_break(sf):
    stream = sf.stream(stream_of("ollama-chat"))
    for delta in stream:
        if delta.kind == "text":
            break
    assert (delta, stream.response.text, stream.response.status) == (Delta("text", "안녕"), "안녕", "in_progress")
    assert [delta.text for delta in stream][:2] == [' "a"', "\n"]


def test_collect_stops_at_the_end_marker_of_a_live_source(sf):
    chunks = iter([stream_of("openai-chat"), b"later"])
    assert (sf.collect(chunks).status, list(chunks)) == ("complete", [b"later"])


def test_a_second_response_points_to_iter_responses(sf):
    with pytest.raises(MalformedError, match="iter_responses"):
        sf.collect(stream_of("ollama-chat") * 2)


def test_an_assembler_for_a_gateway(sf):
    assembler = sf.Assembler(http_status=200, deltas=False)
    assert not any(assembler.feed(chunk) for chunk in in_pieces(stream_of("openai-chat"), 9))
    assert (assembler.done, assembler.response.usage.prompt_tokens) == (True, 12)
    failed = sf.Assembler(http_status=502)
    assert failed.feed(b"<html><title>Bad Gateway</title>\n\xff{") + failed.close() == []
    assert (failed.response.status, failed.response.error) == ("error", "Bad Gateway")


def test_the_response_limit(sf):
    data = stream_of("ollama-chat")
    assert sf.collect(data, max_response_bytes=len(data)).status == "complete"
    with pytest.raises(LimitError) as caught:
        sf.collect(data, max_response_bytes=500)
    assert caught.value.response.text == "안녕"


@pytest.mark.parametrize(
    ("data", "case"), [case for case in listed("captures/expected.jsonl") if b"\n> " in case.values[0]]
)
def test_a_request_header_is_never_quoted(sf, data, case):
    data = data.replace(b"\n> ", b"\n> Authorization: Bearer sk-SECRET\r\n> ", 1)
    for variant in (data, data.replace(b"> Auth", b"Auth"), data[: data.index(b"SECRET") + 6], b'{"a":' + data):
        assert "SECRET" not in repr([response.to_dict() for response in sf.iter_responses(variant)])
    assert any(response.text for response in sf.iter_responses(data))


def test_half_a_surrogate_pair_is_sent_before_a_fault_raises(sf):
    stream, texts = sf.stream(rb'{"response":"a\ud83d","done":false}' + b"\n{oops}\n"), []
    with pytest.raises(MalformedError):
        texts.extend(delta.text for delta in stream)
    assert "".join(texts) == stream.response.text == "a\ufffd"


def test_an_empty_response_has_one_position_however_it_is_cut(sf):
    data = b"data: [DONE]\r\n\r\n"
    assert sf.collect([data], check=False) == sf.collect(in_pieces(data, 1), check=False)
    assert [problem.kind for problem in sf.collect(data, check=False).problems] == ["empty_input"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [(b'{"choices": [{"text": "a"},]}\n', "invalid_json"), (b"<style>\n{ color: red }\n</style>\n", "unreadable_body")],
)
def test_a_body_without_a_record_is_blamed_for_what_it_looks_like(sf, body, kind):
    with pytest.raises(MalformedError) as caught:
        sf.collect(body)
    assert caught.value.kind == kind
