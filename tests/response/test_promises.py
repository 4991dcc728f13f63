"""Seeded properties of the one promise: never a wrong answer called complete, and never a good one refused."""

import random
import re
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice, product

import pytest

from benchmarks import answers, wire

FORMATS = pytest.mark.parametrize("name", wire.WRITERS)
STEPS = (-86_400, -3600, -61, -2, -0.05, 0.05, 2, 61, 3600, 86_400)
"""Seconds by which a wall clock jumps: from a correction by NTP to a wrong date."""


def some_answers(sf, seed, mean_tokens, fewest_tokens=2, is_wanted=lambda answer: True):
    wanted = filter(is_wanted, answers.answers(random.Random(seed), mean_tokens))
    long_enough = (answer for answer in wanted if answer.tokens >= fewest_tokens)
    return list(islice(long_enough, 20 if sf.ENGINE == "native" else 2))


def chunks_of(name, answer):
    return [chunk.data for chunk in wire.WRITERS[name](random.Random(answer.started_ns), answer)]


def answer_in(response):
    return response.status, response.text, response.thinking, response.tool_calls


@FORMATS
def test_the_last_tenth_of_a_long_stream_is_never_complete_with_less_than_the_answer(sf, name):
    for answer in some_answers(sf, 1, mean_tokens=100, fewest_tokens=300):
        chunks = chunks_of(name, answer)
        data, whole = b"".join(chunks), answer_in(sf.collect(chunks))
        assert (whole[:2], list(map(answer_in, sf.iter_responses(data)))) == (
            ("complete", "".join(answer.text)),
            [whole],
        )
        for tail in (b"".join(chunks[len(chunks) * 9 // 10 :]), data[len(data) * 9 // 10 :]):
            first, *others = sf.iter_responses(tail)
            for response in (sf.collect(tail, check=False), first, *others):
                # Only Responses says all of the answer again in its last record.
                is_restated = name == "openai-responses" and answer_in(response) == whole
                # A chat stream whose thinking is all lost looks like one that hides it, and can only be warned of.
                is_warned = bool(answer.thinking) and "unsure_start" in [problem.kind for problem in response.problems]
                assert response.status != "complete" or is_restated or is_warned, tail[:200]


def stepped(chunks, first, seconds):
    def later_stamp(match):
        stamp = datetime.fromisoformat(match[0][:26].decode().ljust(26, "0")) + timedelta(seconds=seconds)
        return stamp.isoformat().encode()

    def later(chunk):
        chunk = re.sub(rb'(?<="created_at":")[^."]+\.\d+(?=Z)', later_stamp, chunk)
        return re.sub(rb'("created(?:_at)?":)(\d+)', lambda match: b"%b%d" % (match[1], int(match[2]) + seconds), chunk)

    return [*chunks[:first], *map(later, chunks[first:])]


HIDDEN_TOKENS = pytest.mark.xfail(
    strict=True, reason="a call hides tokens from Ollama's count, so its stream can look like a cut one and a whole one"
)


@pytest.mark.parametrize(
    ("name", "has_calls"),
    [
        ("ollama-chat", False),
        pytest.param("ollama-chat", True, marks=HIDDEN_TOKENS),
        *product(["ollama-generate", "openai-chat", "openai-completions", "openai-responses"], [False, True]),
    ],
)
def test_a_whole_response_stays_whole_under_a_step_of_the_clock(sf, name, has_calls):
    rng, some = random.Random(2), some_answers(sf, 2, 30, is_wanted=lambda answer: bool(answer.arguments) == has_calls)
    for answer, seconds in product(some, STEPS):
        before, chunks, after = (
            chunks_of(name, replace(answer, started_ns=answer.started_ns + shift * 10**9)) for shift in (-300, 0, 300)
        )
        wanted = [answer_in(sf.collect(one)) for one in (before, chunks, after)]
        at = rng.choice((1, len(chunks) - 1, rng.randrange(1, len(chunks))))
        assert answer_in(sf.collect(stepped(chunks, at, seconds), check=False)) == wanted[1], (at, seconds)
        log = b"".join([*before, *stepped([*chunks, *after], at, seconds)])
        assert list(map(answer_in, sf.iter_responses(log))) == wanted, (at, seconds)
