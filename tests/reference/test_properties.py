"""Seeded property tests: the engines against each other, and against `json.loads`."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamfold
from streamfold import MalformedError
from support import agreement, mutations

TEXT = st.text(st.characters(codec=None, exclude_categories=()), max_size=80)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc") | TEXT, inner, max_size=4),
    max_leaves=8,
)
NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,22})(\.[0-9]{1,22})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)


def line_of(value, escaped):
    return json.dumps(value, ensure_ascii=escaped).encode(errors="backslashreplace")


def assert_reads_as_json_does(sf, lines):
    expected = []
    for line in b"\n".join(lines).split(b"\n"):
        try:
            expected += [repr(json.loads(line.decode()))] if line.strip(b" \t\r") else []
        except ValueError:
            expected.append(MalformedError)
    seen = agreement.records(sf, "iter_ndjson", b"\n".join(lines) + b"\n")
    assert [item if isinstance(item, str) else item[0] for item in seen] == expected


@given(values=st.lists(VALUES, max_size=12), escaped=st.booleans())
def test_values_are_those_of_json_loads(sf, values, escaped):
    lines = [line_of(shape, escaped) for value in values for shape in (value, {"k": value, "z": [value]})]
    assert_reads_as_json_does(sf, lines * 3)


@given(numbers=st.lists(NUMBERS, min_size=1, max_size=30))
def test_numbers_are_exact(numbers):
    assert_reads_as_json_does(streamfold, [f'{{"n":{number}}}'.encode() for number in numbers])


@pytest.mark.parametrize("widest", ["z", "é", "한", "🙂", "\ud800"])
def test_strings_of_every_length_and_width(widest):
    rng = random.Random(1)
    for length in range(400):
        text = "".join(rng.choices(["a", '"', widest], (rng.choice((1, 200)), 0.2, 1), k=length))
        assert list(streamfold.iter_ndjson(line_of({text: text}, False))) == [{text: text}]


@given(
    taught=st.lists(VALUES, min_size=2, max_size=4),
    place=st.floats(0, 1),
    removed=st.integers(0, 3),
    added=st.binary(max_size=2)
    | st.sampled_from([b"\\", b'"', b"0", b"\n", b",", b'","r":"', b"]", b"\t", b"\xed\xa0\x80"]),
)
def test_damage_after_a_layout_has_been_learnt(sf, taught, place, removed, added):
    lines = [line_of({"r": "t" * n, "n": n * 11, "v": taught[n % len(taught)], "done": False}, False) for n in range(9)]
    at = int(place * len(lines[-1]))
    assert_reads_as_json_does(sf, [*lines, lines[-1][:at] + added + lines[-1][at + removed :], lines[0]])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("check", [agreement.assert_records_agree, agreement.assert_responses_agree])
def test_engines_agree_on_damaged_streams(check, seed):
    rng = random.Random(seed)
    fruitful = [check(mutations.mutant(rng), rng) for _ in range(40)]
    assert len(set().union(*fruitful)) == 3
