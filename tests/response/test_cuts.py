"""A stream that is cut anywhere is truncated, or complete with the whole answer."""

import pytest

from support.cases import whole_answers

BODIES = (".sse", ".ndjson", ".json")
SMALL = [
    case
    for case in whole_answers("captures", "vectors/formats")
    if case.id.endswith(BODIES) and len(case.values[0]) < 6000
]


def answer_of(response):
    return [(choice.text, choice.thinking, choice.refusal, choice.tool_calls) for choice in response.choices]


def is_unsure(response):
    return response.status == "complete" and any(problem.kind == "unsure_end" for problem in response.problems)


@pytest.mark.parametrize(("data", "expected"), SMALL)
def test_cut_at_every_byte(sf, data, expected):
    """The slower reference is cut at evenly spaced bytes."""
    [uncut] = sf.iter_responses(data)
    whole = answer_of(uncut)
    assert (uncut.status, whole) == ("complete", answer_of(sf.collect(data)))
    for end in range(0, len(data), 1 if sf.ENGINE == "native" else 1 + len(data) // 20):
        log = list(sf.iter_responses(data[:end]))
        # What is torn behind the end of an answer may be the start of the next.
        assert len(log) == bool(data[:end].strip()) or [one.status for one in log] == ["complete", "truncated"], end
        for response in [sf.collect(data[:end], check=False), *log]:
            is_whole = response.status == "complete" and answer_of(response) == whole
            # Where even the uncut stream has no sign of its end, a cut between events can only be warned of.
            is_unseen = is_unsure(uncut) and is_unsure(response) and data[:end].rstrip().endswith(b"}")
            assert is_whole or is_unseen or response.status == "truncated", (end, data[:end][-40:], response.problems)
