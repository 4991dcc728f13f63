"""Responses that version 0.1.0 pickled open whole.

`pickles/responses-1.pickle` maps a file of test data to its response, and to what `to_dict()` and `to_messages()` (or
the kind of its error) gave in that version. It is never to be written again.
"""

import json
import pickle

import pytest

import streamfold
from streamfold import StreamfoldError
from support.cases import TESTS

PICKLED = pickle.loads((TESTS / "pickles/responses-1.pickle").read_bytes())


def within(now, then):
    """`now`, without the fields that have been added since."""
    if isinstance(then, dict):
        return {key: within(now[key], value) for key, value in then.items()}
    return [within(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now


def without_wording(fields):
    return fields | {"problems": [problem["kind"] for problem in fields["problems"]]}


def test_every_format_of_that_version_is_there():
    assert len({response.format for response, _, _ in PICKLED.values()}) == 7


@pytest.mark.parametrize("name", PICKLED)
def test_its_fields_and_messages_are_as_they_were(name):
    response, fields, messages = PICKLED[name]
    assert without_wording(within(response.to_dict(), fields)) == without_wording(fields)
    assert (response.key, response.meta, response.error_code, response.usage.cost) == (None,) * 4
    assert pickle.loads(pickle.dumps(response)) == response
    try:
        now = response.to_messages()
    except StreamfoldError as error:
        now = error.kind
    assert now == messages


@pytest.mark.parametrize("name", [name for name, (_, fields, _) in PICKLED.items() if fields["status"] == "complete"])
def test_it_has_a_body(name):
    def answer_in(response):
        calls = [(call.id, call.name, call.arguments) for call in response.tool_calls]
        return response.format, response.text, response.thinking, calls, response.finish_reason, response.usage[:3]

    response = PICKLED[name][0]
    assert answer_in(streamfold.collect(json.dumps(response.to_body()).encode())) == answer_in(response)
