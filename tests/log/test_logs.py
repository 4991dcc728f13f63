"""Boundaries, on generated logs whose truth is known."""

import random
from itertools import islice

import pytest

from benchmarks import inputs, wire
from support.cases import capture
from support.logs import as_ollama_v1, cuts_apart, truth, written


def found(sf, data):
    responses = sorted(sf.iter_responses(data), key=lambda response: response.byte_offset)
    return [(response.status, response.text) for response in responses]


@pytest.mark.parametrize("name", wire.WRITERS)
def test_one_in_ten_cut_off(sf, name):
    responses = written(name, 2000 if sf.ENGINE == "native" else 100, cut_share=0.1)
    responses = cuts_apart(responses) if name.startswith("ollama") else responses
    assert found(sf, inputs.joined(responses)) == truth(responses)


def test_mixed_formats_with_cuts(sf):
    rng = random.Random(2)

    def any_writer(inner, answer):
        return rng.choice(list(wire.WRITERS.values()))(inner, answer)

    responses = cuts_apart(islice(inputs.responses(any_writer, 5, 25, 0.1), 3000 if sf.ENGINE == "native" else 200))
    assert found(sf, inputs.joined(responses)) == truth(responses)


def test_reused_ids(sf):
    responses = list(as_ollama_v1(written("openai-chat", 300, cut_share=0.1), ids=5))
    assert found(sf, inputs.joined(responses)) == truth(responses)


@pytest.mark.parametrize("name", ["openai-chat", "openai-completions"])
def test_concurrent_responses_are_told_apart_by_id(sf, name):
    responses = written(name, 150)
    assert sorted(found(sf, inputs.interleaved(responses, 16, 1))) == sorted(truth(responses))


@pytest.mark.parametrize("name", ["anthropic", "openai-responses"])
def test_concurrent_responses_without_ids_are_never_glued_and_complete(sf, name):
    for seed in range(40):
        responses = written(name, 2, seed)
        before, after = written(name, 2, seed + 100)
        first, *mixed, last = found(
            sf, inputs.joined([before]) + inputs.interleaved(responses, 2, seed) + inputs.joined([after])
        )
        assert ([first, last], len(mixed) >= 2) == (truth([before, after]), True), seed
        assert {one for one in mixed if one[0] == "complete"} <= set(truth(responses)), seed


def test_a_delta_outside_its_block_shows_a_mix_although_an_opening_event_follows(sf):
    first, second, third = (response.chunks for response in written("anthropic", 3))
    log = [*first[:4], second[0], first[4], *second[1:], *third, *first[5:]]
    assert [status for status, _ in found(sf, b"".join(log))] == ["malformed"] * 3


def test_concurrent_ollama_responses_are_mixed(sf):
    responses = list(sf.iter_responses(capture("ollama-chat-concurrent-3.ndjson")))
    assert {problem.kind for response in responses for problem in response.problems} >= {"mixed_responses"}
    assert "complete" not in [response.status for response in responses]


@pytest.mark.parametrize("name", wire.WRITERS)
def test_lost_bytes_cost_one_response_and_never_pass(sf, name):
    rng, responses = random.Random(4), written(name, 3, mean_tokens=60)
    for _ in range(300 if sf.ENGINE == "native" else 15):
        chunks = list(responses[1].chunks)
        index = rng.randrange(1, len(chunks))
        if b"{" in chunks[index]:
            record = chunks[index].rstrip()
            chunks[index] = record[: rng.randrange(record.index(b"{") + 1, len(record))] + rng.choice((b"", b"\n"))
            seen = found(sf, inputs.joined([responses[0], responses[1]._replace(chunks=chunks), responses[2]]))
            assert [one for one in seen if one[0] == "complete"] == truth(responses[::2]), chunks[index]


def test_each_response_comes_out_at_its_end(sf):
    assembler = sf.LogAssembler()
    for response in written("ollama-chat", 3) + written("anthropic", 3) + written("openai-chat", 3):
        assert assembler.feed(b"".join(response.chunks[:-1])) == []
        assert truth(assembler.feed(response.chunks[-1])) == truth([response])
    assert assembler.close() == []


def test_a_silent_response_is_given_up_after_1024_others(sf):
    assembler, other = sf.LogAssembler(), capture("ollama-v1chat-nostream.json")
    assert len(assembler.feed(b"".join(written("openai-completions", 1)[0].chunks[:2]) + other * 1023)) == 1023
    assert [response.status for response in assembler.feed(other)] == ["complete", "truncated"]
