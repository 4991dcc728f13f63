"""Both engines must pass every vector whole, byte by byte, and split at every offset."""

import pickle

import pytest

from agreement import described
from cases import assert_log_matches, in_pieces, listed
from streamfold import LimitError, MalformedError, ServerError, StreamfoldError, TruncatedError

RAISED = {"truncated": TruncatedError, "malformed": (MalformedError, LimitError), "error": ServerError}


def every_cutting(data):
    yield in_pieces(data, 1)
    yield from ([data[:at], data[at:]] for at in range(len(data) + 1))


def read_records(sf, reader, source):
    seen = []
    try:
        seen.extend(getattr(sf, f"iter_{reader}")(source))
    except StreamfoldError as error:
        return seen, described(error)
    return seen, None


@pytest.mark.parametrize(("data", "case"), list(listed("vectors/*/records.jsonl")))
def test_records(sf, data, case):
    seen, error = read_records(sf, case["reader"], data)
    assert (error and error[0].__name__) == case.get("error")
    if "fault_at" in case:
        assert list(error[1:4]) == case["fault_at"]
    if "events" in case:
        assert [{"event": event.event, "data": event.data, "id": event.id} for event in seen] == case["events"]
    if "values" in case:
        assert repr(seen) == repr(case["values"])
    for chunks in every_cutting(data):
        assert repr(read_records(sf, case["reader"], chunks)) == repr((seen, error))


def check_whole(sf, data, case):
    log, one = list(sf.iter_responses(data)), sf.collect(data, check=False)
    if data:
        assert_log_matches(log, case)
    if len(case["responses"] or ()) == 1:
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


def assembled(sf, chunks):
    assembler = sf.Assembler()
    for chunk in chunks:
        assembler.feed(chunk)
    assembler.close()
    return assembler.response


@pytest.mark.parametrize(("data", "case"), list(listed("vectors/*/expected.jsonl")))
def test_responses(sf, data, case):
    log, one = check_whole(sf, data, case)
    for chunks in every_cutting(data):
        assert list(sf.iter_responses(chunks)) == log
    for size in (1, 7):
        assert assembled(sf, in_pieces(data, size)) == one


@pytest.mark.parametrize(("data", "case"), list(listed("captures/expected.jsonl")))
def test_captures(sf, data, case):
    log, one = check_whole(sf, data, case)
    assert list(sf.iter_responses(in_pieces(data, 1))) == log
    assert assembled(sf, in_pieces(data, 11)) == one
