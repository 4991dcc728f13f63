"""Misuse gives a right result or a clear error, and nothing leaks."""

import contextlib
import gc
import json
import random
import sys
import threading
from collections import deque

import pytest

import streamfold
from streamfold import StreamfoldError
from support import mutations
from support.cases import capture

# Enough of them for the native engine's copies to share their keys.
RECORDS = [{"n": n, "same": {"list": [1, 2], "text": "x"}, "empty": {}, "many": [n, {"deep": n}]} for n in range(1200)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS).encode()


def _reorder(value):
    value["n"] = value.pop("n")


CHANGES = {
    "clear": dict.clear,
    "add a key": lambda value: value.update(extra=1),
    "swap a key": lambda value: value.update(other=value.pop("empty")),
    "reorder": _reorder,
    "replace a constant": lambda value: value["same"].update(text="changed"),
    "replace a container": lambda value: value.update(same=value["empty"]),
    "grow a list": lambda value: value["same"]["list"].append(3),
    "set an item": lambda value: value["same"]["list"].__setitem__(0, True),
    "fill an empty dict": lambda value: value["empty"].update(a=1),
    "make a cycle": lambda value: value["same"].update(text=value),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_changing_a_value_never_changes_a_later_one(sf, change):
    reader = sf.iter_ndjson(LINES)
    for expected in RECORDS:
        value = next(reader)
        assert repr(value) == repr(expected)
        change(value)
        del value


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_changing_values_in_a_list_leaves_the_others(sf, change):
    values, expected = list(sf.iter_ndjson(LINES)), list(map(json.loads, LINES.splitlines()))
    deque(map(change, values[::2] + expected[::2]), maxlen=0)
    assert list(map(repr, values)) == list(map(repr, expected))


@pytest.mark.parametrize("key", ["same", "many", "empty"])
def test_a_part_that_is_kept_never_changes(sf, key):
    kept = [value[key] for value in sf.iter_ndjson(LINES)]
    assert kept == [record[key] for record in RECORDS]
    assert len(set(map(id, kept))) == len(kept)


def test_a_bytearray_may_change_after_feed(sf):
    decoder, buffer = sf.NDJSONDecoder(), bytearray(b'{"a":"first')
    assert decoder.feed(buffer) == []
    buffer[:] = b'"}\n'
    assert decoder.feed(buffer) == [{"a": "first"}]
    buffer.clear()


def test_a_callback_that_re_enters_is_refused(sf):
    decoder = sf.NDJSONDecoder(on_error=lambda error: decoder.feed(b"1\n"))
    with pytest.raises(RuntimeError, match="already running"):
        decoder.feed(b"bad\n")


def test_two_threads_on_one_reader(sf):
    reader, seen = sf.iter_ndjson(line + b"\n" for line in LINES.splitlines()[:200] * 20), []
    items = iter(reader)

    def read():
        while True:
            try:
                seen.extend(value["n"] for value in items)
                return
            except RuntimeError:
                continue

    threads = [threading.Thread(target=read) for _ in range(2)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for step in (threading.Thread.start, threading.Thread.join):
            deque(map(step, threads))
    finally:
        sys.setswitchinterval(interval)
    assert sorted(seen) == sorted([*range(200)] * 20)


def test_the_deepest_nesting_fits_a_small_stack():
    deep = b"[" * 511 + b"]" * 511
    record, seen = b'{"model":"m","response":"","done":false,"x":%b}\n' % deep, []

    def read():
        seen.append(len(list(streamfold.iter_ndjson(record * 9))))
        seen.append(streamfold.collect(record * 9, check=False).record_count)

    usual = threading.stack_size(512 * 1024)
    try:
        (thread := threading.Thread(target=read)).start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert seen == [9, 9]


def test_no_object_leaks_on_any_path():
    rng = random.Random(5)
    inputs = [LINES, capture("ollama-chat-tool.ndjson"), *(mutations.mutant(rng) for _ in range(30))]

    def blocks_after(rounds):
        counts = [0] * 4
        for data in inputs * rounds:
            for index, read in enumerate((streamfold.iter_ndjson, streamfold.iter_sse, streamfold.iter_payloads)):
                counts[index] += len(list(read(data, on_error=id)))
            counts[3] += len(list(map(streamfold.Response.to_dict, streamfold.iter_responses(data))))
            with contextlib.suppress(StreamfoldError):
                list(streamfold.stream(data))
        assert all(counts)
        gc.collect()
        # It holds on to the names that were looked up.
        sys._clear_internal_caches()
        return sys.getallocatedblocks(), *map(sys.getrefcount, (None, True, False, "", 0))

    before, after = blocks_after(2), blocks_after(20)
    assert max(later - earlier for earlier, later in zip(before, after, strict=True)) < 20 * len(inputs) / 4
