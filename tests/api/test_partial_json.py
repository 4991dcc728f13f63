import copy
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import LimitError, MalformedError, PartialJSON, TruncatedError

TEXT = st.text(st.characters() | st.sampled_from('"\\/\n\ud83d\ude00😀u'), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=4),
    max_leaves=12,
)


def leads_to(early, late):
    """Whether `late` only adds to `early`."""
    if type(early) is not type(late):
        return False
    if isinstance(early, dict):
        return leads_to(list(early.values()), list(late.values())) and list(early) == list(late)[: len(early)]
    if isinstance(early, list) and early:
        last = len(early) - 1
        return last < len(late) and repr(early[:last]) == repr(late[:last]) and leads_to(early[last], late[last])
    return late.startswith(early) if isinstance(early, str) else early == [] or repr(early) == repr(late)


@given(VALUES, st.booleans(), st.sampled_from([None, 1]), st.data())
def test_any_cuts_end_at_the_value_and_contradict_nothing(value, ascii_only, indent, data):
    text = json.dumps(value, ensure_ascii=ascii_only, indent=indent)
    some_cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    for cuts in (some_cuts, range(len(text))):
        partial = PartialJSON()
        shown = [copy.deepcopy(partial.feed(text[start:end])) for start, end in pairwise([0, *cuts, len(text)])]
        assert repr(partial.close()) == repr(json.loads(text))
        assert all(early is None or leads_to(early, late) for early, late in pairwise([*shown, json.loads(text)]))
        assert type(value) in (int, float) or repr(shown[-1]) == repr(json.loads(text))


@given(st.lists(st.sampled_from([*'[]{}:,"\\ \n-.e01', '"a"', "true", "nul", "\\u00e9", "\\ud83d"]), max_size=8))
def test_it_accepts_only_what_json_does(pieces):
    partial = PartialJSON()
    try:
        expected = json.loads("".join(pieces))
    except ValueError:
        with pytest.raises((MalformedError, TruncatedError)):
            [*map(partial.feed, pieces), partial.close()]
    else:
        assert [*map(partial.feed, pieces), partial.close()][-1] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", None),
        ('{"ci', {}),
        ('{"city":', {}),
        ('{"city": "', {"city": ""}),
        ('{"city": "Par', {"city": "Par"}),
        ('{"a": [1, 2', {"a": [1]}),
        ("[tru", []),
        ("[true", [True]),
        ('["a\\', ["a"]),
        ('["a\\ud83d\\ude0', ["a"]),
        ('["a\\ud83d\\ude00', ["a😀"]),
        ('["a\\ud83db', ["a\ud83db"]),
        ("-", None),
    ],
)
def test_the_value_so_far(sf, text, expected):
    partial = sf.PartialJSON()
    assert partial.feed(text) == partial.value == expected
    with pytest.raises(TruncatedError):
        partial.close()


def test_containers_are_updated_in_place_and_strings_are_not():
    partial = PartialJSON()
    value = partial.feed('{"a": ["long enough')
    items, string = value["a"], value["a"][0]
    assert partial.feed(' to grow", 1]}') is value
    assert (items, string) == (["long enough to grow", 1], "long enough")


def test_a_long_run_of_escapes_keeps_its_pairs():
    text = json.dumps("é" + "😀" * 2000)
    assert PartialJSON().feed(text) == json.loads(text)


@pytest.mark.parametrize(
    ("rest", "place"), [(" x", 8), ("01]", 7), ('"\\x"', 8), ('"\n', 8), ("]", 7), ("1]]", 9), ('{"a" 1', 12)]
)
def test_a_fault_names_its_place_and_loses_nothing(rest, place):
    partial = PartialJSON()
    partial.feed('["one",')
    for piece in (rest, "]"):
        with pytest.raises(MalformedError, match=f"at character {place}\\."):
            partial.feed(piece)
    assert partial.value[0] == "one"


@pytest.mark.parametrize("text", ["[" * 513, "[" + "1" * 4301 + "]"], ids=["depth", "digits"])
def test_the_limits(text):
    with pytest.raises(LimitError):
        PartialJSON().feed(text)
