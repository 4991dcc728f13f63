"""A stream that is cut anywhere is truncated, or complete with the whole answer."""

import os
from pathlib import Path

import pytest

import streamfold
from cases import CAPTURES

RECORDED = os.environ.get("STREAMFOLD_RECORDED")
FILES = sorted([*CAPTURES.iterdir(), *(Path(RECORDED).glob("*/*.[sjn]*") if RECORDED else [])])


def answer_of(response):
    return [(choice.text, choice.thinking, choice.refusal, choice.tool_calls) for choice in response.choices]


def is_unsure(response):
    return response.status == "complete" and any(problem.kind == "unsure_end" for problem in response.problems)


def is_small_and_whole(path):
    is_body = path.suffix in (".sse", ".ndjson", ".json") and path.stat().st_size < 6000
    return is_body and streamfold.collect(path, check=False).status == "complete"


@pytest.mark.parametrize("path", list(filter(is_small_and_whole, FILES)), ids=lambda path: path.name)
def test_cut_at_every_byte(path):
    data = path.read_bytes()
    uncut = streamfold.collect(data)
    whole = answer_of(uncut)
    for end in range(len(data)):
        for response in [streamfold.collect(data[:end], check=False), *streamfold.iter_responses(data[:end])]:
            is_whole = response.status == "complete" and answer_of(response) == whole
            # Where even the uncut stream has no sign of its end, a cut between events can only be warned of.
            is_unseen = is_unsure(uncut) and is_unsure(response) and data[:end].rstrip().endswith(b"}")
            assert is_whole or is_unseen or response.status == "truncated", (end, data[:end][-40:], response.problems)
