"""Seeded properties: whatever the engine, the source, the threads and the blocks, records give one table."""

import gzip
import io
import json
import os
import random
import threading
from contextlib import contextmanager

import pytest

from support.tables import changing_log, columns_of, expected_table, is_object, loaded, places, read, rows, sparse_log

LINES = {"native": 150, "reference": 60}


@contextmanager
def _pipe(data):
    out, into = os.pipe()

    def write():
        with open(into, "wb") as file:
            file.write(data)

    threading.Thread(target=write, daemon=True).start()
    with open(out, "rb") as file:
        yield file


@contextmanager
def source_of(kind, data, log):
    if kind == "folder":
        lines = io.BytesIO(data).readlines()
        for number, start in enumerate(range(0, len(lines), 25)):
            part = b"".join(lines[start : start + 25])
            log(gzip.compress(part) if number % 2 else part, name=f"folder/part{number}")
        yield log(name="folder/empty").parent
    elif kind in ("open file", "pipe"):
        with _pipe(data) if kind == "pipe" else log(data).open("rb") as file:
            yield file
    else:
        yield data if kind == "bytes" else log(gzip.compress(data) if kind == "gzip" else data)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [changing_log, sparse_log])
@pytest.mark.parametrize("kind", ["path", "gzip", "bytes", "open file", "pipe", "folder"])
def test_read_and_scan_give_the_table_of_json_loads(sf, log, steps, kind, make, seed):
    data = make(rng := random.Random(f"{kind} {seed}"), LINES[sf.ENGINE])
    records, bad = loaded(data, is_object)
    expected = expected_table(records)
    assert len(records) > 45
    for reader in (sf.read_ndjson, sf.scan_ndjson):
        steps(rng)
        with source_of(kind, data, log) as source:
            table = read(reader(source, threads=rng.randint(1, 3), on_error=(errors := []).append))
        assert columns_of(table) == expected
        assert [error.record for error in errors] == [line for *_, line in bad]
        assert kind == "folder" or places(errors) == bad


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [changing_log, sparse_log])
def test_passing_the_types_back_gives_the_same_table(sf, steps, make, seed):
    data = make(rng := random.Random(seed), LINES[sf.ENGINE])
    steps(rng)
    first, expected = sf.read_ndjson(data, on_error=repr), expected_table(loaded(data, is_object)[0])
    types = json.loads(json.dumps(first.types))
    assert columns_of(read(sf.scan_ndjson(data, types=types, on_error=repr))) == expected
    # As a path, `a.b` also finds `b` within `a`, and `0` an item of a line that is a list.
    columns = [(key,) for key in types] if {"a.b", "0"} & set(types) else list(types)
    if "0" not in types:
        again = sf.read_ndjson(data, columns, dict(zip(columns, types.values(), strict=True)), on_error=repr)
        assert (columns_of(read(again)), again.types) == (expected, types)


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_gives_the_table_of_the_first_records(sf, log, steps, seed):
    data = (changing_log if seed % 2 else sparse_log)(rng := random.Random(seed), LINES[sf.ENGINE])
    records, limit = loaded(data, is_object)[0], rng.randint(20, 50)
    for reader in (sf.read_ndjson, sf.scan_ndjson):
        steps(rng)
        table = read(reader(log(data), limit=limit, threads=2, on_error=repr))
        assert columns_of(table) == expected_table(records[:limit])


@pytest.mark.usefixtures("small_steps")
def test_a_late_change_of_type_keeps_the_spelling_of_earlier_numbers(sf, log):
    path = log(b'{"v":1.50,"w":{"x":1E2}}\n' * 400, {"v": "n/a", "w": [], "new": 1})
    expected = [{"v": "1.50", "w": '{"x":1E2}', "new": None}] * 400 + [{"v": "n/a", "w": "[]", "new": 1}]
    assert rows(sf.read_ndjson(path, threads=2)) == expected


def test_a_table_in_memory_needs_its_file_no_more(sf, log):
    table = sf.read_ndjson(path := log({"a": 1, "b": ["x"]}, {"a": 2}))
    path.unlink()
    assert rows(table) == rows(table) == [{"a": 1, "b": ["x"]}, {"a": 2, "b": None}]
    assert (len(table), table.types) == (2, {"a": "int", "b": ["string"]})
    assert all(part in repr(table) for part in ("2 rows", " bytes", "'a': int"))


def test_a_table_in_memory_raises_at_the_call(sf, log):
    with pytest.raises(sf.MalformedError) as caught:
        sf.read_ndjson(path := log({"a": 1}, b"oops\n"))
    assert (caught.value.path, *places([caught.value])) == (str(path), (2, 9, b"oops\n"))


@pytest.mark.parametrize("reader", ["read_ndjson", "scan_ndjson"])
def test_an_empty_input_gives_an_empty_table(sf, reader):
    assert read(getattr(sf, reader)(b"")).shape == (0, 0)
    table = read(getattr(sf, reader)(b"\n", ["a", "b"], {"b": "int"}, where=[("c", "==", 1)]))
    assert (len(table), table.column_names) == (0, ["a", "b"])


@pytest.mark.parametrize(
    ("columns", "expected", "bad_lines"),
    [
        (None, [{"a": 1}], [2, 3]),
        (["a"], [{"a": 1}], [2, 3]),
        (["0.a"], [{"0.a": None}, {"0.a": 2}, {"0.a": None}], []),
        (["@record"], [{"@record": '{"a": 1}'}, {"@record": '[{"a": 2}]'}, {"@record": "3"}], []),
    ],
)
def test_a_line_that_is_no_object(sf, log, columns, expected, bad_lines):
    assert rows(sf.read_ndjson(log({"a": 1}, [{"a": 2}], 3), columns, on_error=(errors := []).append)) == expected
    assert [(error.kind, error.line) for error in errors] == [("not_an_object", line) for line in bad_lines]
