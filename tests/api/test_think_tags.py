import asyncio
import json
import pickle
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamfold


def events(pieces, finish="stop", choice=0):
    deltas = [({"role": "assistant"}, None), *(({"content": piece}, None) for piece in pieces), ({}, finish)]
    choices = [{"index": choice, "delta": delta, "finish_reason": reason} for delta, reason in deltas]
    return [b"data: %b\n\n" % json.dumps({"id": "c", "choices": [one]}).encode() for one in choices]


def stream_of(*pieces, finish="stop"):
    return [*events(pieces, finish), b"data: [DONE]\n\n"]


def joined(deltas):
    deltas = list(deltas)
    assert all(delta.text for delta in deltas)
    return tuple("".join(delta.text for delta in deltas if delta.kind == kind) for kind in ("thinking", "text"))


@pytest.mark.parametrize(
    ("sent", "thinking", "text"),
    [
        ("<think>Hm.</think>Yes.", "Hm.", "Yes."),
        ("\n<think>\na < b\n</think>\n\nYes.\n", "a < b\n", "Yes.\n"),
        ("<think>\n\n</think>\n\nYes.", "", "Yes."),
        ("<think>a</think><think>b</think>", "a", "<think>b</think>"),
        ("<think>never closed </thi", "never closed </thi", ""),
        ("Use <think>a</think>.", "", "Use <think>a</think>."),
        (" <thinker>", "", " <thinker>"),
        (" <thi", "", " <thi"),
    ],
)
def test_every_entry_point(sf, sent, thinking, text):
    async def arriving():
        for chunk in chunks:
            yield chunk

    async def read():
        return joined([delta async for delta in sf.stream(arriving(), think_tags=True)])

    chunks, assembler = stream_of(*sent), sf.Assembler(think_tags=True)
    fed = [delta for chunk in chunks for delta in assembler.feed(chunk)] + assembler.close()
    assert joined(fed) == joined(sf.stream(chunks, think_tags=True)) == asyncio.run(read()) == (thinking, text)
    responses = [sf.collect(chunks, think_tags=True), asyncio.run(sf.acollect(arriving(), think_tags=True))]
    [logged] = sf.iter_responses(chunks, think_tags=True)
    for response in (*responses, assembler.response, logged):
        assert (response.thinking, response.text) == (thinking, text)
        assert (response.choices[0].text, response.to_dict()["thinking"]) == (text, thinking)
    assert sf.collect(chunks).text == sent


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "think>", " ", "\n", "a"]), max_size=7), st.data())
def test_cuts_change_nothing_and_snapshots_keep_up(words, data):
    sent = "".join(words)
    match = re.fullmatch(r"\s*<think>\s*(.*?)(?:</think>\s*(.*))?", sent, re.DOTALL)
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(sent))))), len(sent)]
    assembler, deltas = streamfold.Assembler(think_tags=True), []
    for chunk in stream_of(*(sent[start:end] for start, end in pairwise(cuts))):
        deltas += assembler.feed(chunk)
        assert joined(deltas) == (assembler.response.thinking, assembler.response.text)
    assert joined(deltas) == ((match[1], match[2] or "") if match else ("", sent))


def test_each_choice_has_its_own_tags(sf):
    pairs = zip(events(["<th", "ink>a</think>", "b"]), events(["<th", "is", " one"], choice=1), strict=True)
    stream = sf.stream([chunk for pair in pairs for chunk in pair], think_tags=True)
    deltas = list(stream)
    expected = [("a", "b"), ("", "<this one")]
    assert [joined(delta for delta in deltas if delta.choice == index) for index in (0, 1)] == expected
    assert [(choice.thinking, choice.text) for choice in stream.response.choices] == expected


def test_a_cut_stream_keeps_what_was_held_back(sf):
    stream, deltas = sf.stream(events(["<think>a</th"])[:-1], think_tags=True), []
    with pytest.raises(streamfold.TruncatedError) as caught:
        deltas.extend(stream)
    assert joined(deltas) == (caught.value.response.thinking, caught.value.response.text) == ("a</th", "")


def test_a_limit_that_was_spent_between_the_tags(sf):
    response = sf.collect(stream_of("<think>a", finish="length"), think_tags=True)
    assert "limit_spent_thinking" in [problem.kind for problem in response.problems]


def test_the_server_gets_back_what_it_sent(sf):
    response = sf.collect(stream_of("<think>a</think>b"), think_tags=True)
    for one in (response, pickle.loads(pickle.dumps(response))):
        assert (one, one.text, one.to_messages()[0]["content"]) == (response, "b", "<think>a</think>b")
        assert one.to_body()["choices"][0]["message"]["content"] == "<think>a</think>b"
