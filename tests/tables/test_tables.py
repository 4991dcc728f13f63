"""`scan_ndjson`, and the seeded properties that hold it and `fields=` to `json.loads`."""

import gzip
import json
import os
import random
import subprocess
import sys
import threading

import pytest

import streamfold
from streamfold import LimitError, MalformedError, TruncatedError
from support.tables import (
    TEXT,
    changing_log,
    columns_of,
    expected_columns,
    expected_table,
    is_object,
    loaded,
    pa,
    picked,
    places,
    read,
)

PATHS = [("a",), ("b", "a"), ("a", "0"), ("c", "1", "b"), ("a.b",), ("é", "c")]


@pytest.mark.parametrize("seed", range(60))
def test_tuples_are_those_of_json_loads(sf, seed):
    data, errors = changing_log(random.Random(seed)), []
    records, bad = loaded(data)
    tuples = list(sf.iter_ndjson(data, fields=PATHS, on_error=errors.append))
    assert repr(tuples) == repr([tuple(picked(record, path) for path in PATHS) for record in records])
    assert places(errors) == bad


@pytest.mark.parametrize("seed", range(60))
def test_tables_are_those_of_json_loads(sf, log, steps, seed):
    rng = random.Random(seed)
    steps(rng)
    path, threads = log(data := changing_log(rng)), 1 + seed % 3

    (records, bad), errors = loaded(data, is_object), []
    table = read(sf.scan_ndjson(path, threads=threads, on_error=errors.append))
    assert columns_of(table) == expected_table(records)
    assert places(errors) == bad

    (records, bad), errors = (
        loaded(data, lambda record: is_object(record) and type(picked(record, ["b"])) in (str, type(None))),
        [],
    )
    values = {path: [picked(record, path) for record in records] for path in PATHS}
    values = {path: cells for path, cells in values.items() if any(cell is not None for cell in cells)}
    table = read(sf.scan_ndjson(path, [*values, "b"], {"b": "string"}, threads, errors.append))
    assert columns_of(table)[:-1] == expected_columns({".".join(path): cells for path, cells in values.items()})
    assert (len(table), places(errors)) == (len(records), bad)


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("values", "kind", "cells"),
    [
        ([1, None, -(2**63), 2**63 - 1], pa.int64(), None),
        ([1, 2**53, 0.5, 10**20], pa.float64(), None),
        ([2**53 + 1, 0.5], TEXT, ["9007199254740993", "0.5"]),
        ([1, 2**63, 2**64 - 1], pa.uint64(), None),
        ([-1, 2**63], TEXT, ["-1", "9223372036854775808"]),
        ([1, 2**64], TEXT, ["1", "18446744073709551616"]),
        ([{"*": 1}, {}], pa.map_(TEXT, pa.int64()), [[("*", 1)], []]),
        ([1, True, "1", None, {"é": [1.50]}], TEXT, ["1", "true", "1", None, '{"é":[1.5]}']),
        (["\ud800 \U0001f642"], TEXT, ["\ufffd \U0001f642"]),
        ([None], pa.null(), None),
        ([{}, None], TEXT, ["{}", None]),
        ([[], [None]], pa.list_(pa.null()), None),
        ([[1], [], None, [2.5]], pa.list_(pa.float64()), None),
        ([{"x": 1}, None, {"x": "a"}], pa.struct({"x": TEXT}), [{"x": "1"}, None, {"x": "a"}]),
        (
            [{"\ud800": 1, "\0": 2}],
            pa.struct({"\ufffd": pa.int64(), "\ufffd_1": pa.int64()}),
            [{"\ufffd": 1, "\ufffd_1": 2}],
        ),
    ],
)
def test_the_type_holds_every_value(sf, log, values, kind, cells):
    column = read(sf.scan_ndjson(log(*[{"v": values[0]}] * 9, *({"v": value} for value in values))))["v"]
    assert (column.type, column.to_pylist()[9:]) == (kind, cells or values)


@pytest.mark.usefixtures("small_steps")
def test_the_limits_of_types_are_exact(sf, log):
    full = {f"k{n}": 1 for n in range(1000)}
    table = read(sf.scan_ndjson(log(*({"a": full, "b": full | {"more": 2}, "c": nested(32), "d": nested(33)},) * 2)))
    assert (table["a"].type.num_fields, table["b"][1].as_py()) == (1000, [*full.items(), ("more", 2)])
    assert table["c"][0].as_py() == nested(32)
    assert str(table["d"][0].as_py()) == "[" * 32 + "'[1]'" + "]" * 32


def test_a_wide_object_is_a_map_only_if_it_is_sparse(sf, log):
    records = [
        {"a": {f"k{n % 100}": n}, "b": {f"k{n % 101}": n}, "c": {f"k{n // 30}": {f"k{n}": n}}} for n in range(300)
    ]
    table = sf.scan_ndjson(log(*records))
    assert table.types == {"a": {f"k{n}": "int" for n in range(100)}, "b": {"*": "int"}, "c": {"*": {"*": "int"}}}
    assert read(table)["c"][299].as_py() == [("k9", [("k299", 299)])]
    assert len(sf.scan_ndjson(log(*[{"b": {f"k{n}": n for n in range(101)}}] * 9)).types["b"]) == 101


def test_many_wide_objects_together_are_about_as_large_as_their_input(log):
    path = log(*({f"k{n}": {f"f{m}": 1 for m in range(150)}} for n in range(300)))
    table = read(streamfold.read_ndjson(path))
    assert table["k299"][299].as_py() == [(f"f{m}", 1) for m in range(150)]
    assert table.nbytes < 10 * path.stat().st_size


@pytest.mark.parametrize("are_keys_first", [True, False])
def test_a_table_of_nearly_all_nulls_is_not_held_in_memory(monkeypatch, are_keys_first):
    monkeypatch.setattr("streamfold._tables.ndjson._FEW_CELLS", 1000)
    parts = [b"".join(b'{"k%d":1}\n' % n for n in range(2000)), b'{"k0":1}\n' * 100_000]
    data = b"".join(parts if are_keys_first else parts[::-1])
    with pytest.raises(streamfold.LimitError, match="scan_ndjson") as caught:
        streamfold.read_ndjson(data)
    assert caught.value.kind == "too_sparse"
    assert len(streamfold.read_ndjson(data, columns=["k0", "k1999"])) == 102_000


def test_too_many_paths_are_refused():
    records = ({f"a{n}": {f"b{m}": {f"c{k}": 0 for k in range(110)} for m in range(100)}} for n in range(100))
    data = b"".join(json.dumps(record).encode() + b"\n" for record in records)
    with pytest.raises(LimitError, match="1,000,000") as caught:
        read(streamfold.scan_ndjson(data, threads=1, on_error=repr))
    assert caught.value.kind == "too_many_paths"


def test_too_many_columns_are_refused(sf, log):
    path = log(*({f"k{n}": n} for n in range(10_001)))
    with pytest.raises(LimitError, match="10,000"):
        read(sf.scan_ndjson(path))
    assert read(sf.scan_ndjson(path, ["k10000"]))["k10000"][-1].as_py() == 10_000


def test_short_lines_in_a_wide_table_come_in_small_batches(log):
    path = log({f"k{n}": n for n in range(2000)}, *[b"{}\n"] * 5000)
    sizes = [len(batch) for batch in pa.RecordBatchReader.from_stream(streamfold.scan_ndjson(path))]
    assert (sum(sizes), max(sizes) < 2200) == (5001, True)


def test_columns_are_named_by_their_paths(sf, log):
    path = log({"id.h": 1, "http": {"status": 200}, "l": [5, 6], "n": None})
    table = read(sf.scan_ndjson(path, ["id.h", "http.status", ("l", 1), "n", "gone"], {"gone": "int"}))
    assert table.to_pylist() == [{"id.h": 1, "http.status": 200, "l.1": 6, "n": None, "gone": None}]
    table = read(sf.scan_ndjson(path, types={"http.status": "float", "id.h": "json"}))
    assert table.column_names == ["id.h", "http", "l", "n", "http.status"]
    assert (table["id.h"].to_pylist(), table["http.status"].type) == (["1"], pa.float64())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["b"]}, "no record has the column 'b'"),
        ({"columns": []}, "one column or more"),
        ({"columns": ["a", "a"]}, "each once"),
        ({"types": {"a": int}}, "choose from: string, int"),
        ({"columns": ["a"], "types": {"b": "int"}}, "no record has the typed path 'b'"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_a_wrong_call_is_explained(sf, log, options, message):
    with pytest.raises(ValueError, match=message):
        sf.scan_ndjson(log({"a": 1}), **options)


def test_a_bad_line_raises_at_each_read_after_the_rows_before_it(sf, log):
    path = log({"a": 1}, b"[2]\n", b"oops\n")
    table = sf.scan_ndjson(path)
    for _ in range(2):
        with pytest.raises(MalformedError, match="not a JSON object") as caught:
            pa.table(table)
        assert (caught.value.path, *places([caught.value])) == (str(path), (2, 9, b"[2]\n"))
    batches = pa.RecordBatchReader.from_stream(sf.scan_ndjson(path, ["a"], {"a": "int"}))
    assert batches.read_next_batch().to_pydict() == {"a": [1]}
    with pytest.raises(ValueError, match="line 2, byte 9"):
        batches.read_next_batch()


@pytest.mark.usefixtures("small_steps")
@pytest.mark.parametrize("threads", [1, 3])
def test_files_come_in_order_with_their_own_line_numbers(sf, log, tmp_path, threads):
    parts = [b"".join(b'{"n":%d}\n' % n for n in range(start, start + 900)) + b"x\n" for start in range(0, 3600, 900)]
    log(b"\xef\xbb\xbf" + parts[0], name="a")
    log(gzip.compress(parts[1]), name="b.gz")
    log(parts[2].decode().encode("utf-16"), name="c")
    log(parts[3], b'{"long":"%b"}\n{"n":' % (b"x" * 9000), name="d")
    log(name="e")
    log(gzip.compress(b"")[:-1], name="f.gz")
    errors = []
    table = sf.scan_ndjson(tmp_path, threads=threads, on_error=errors.append, max_record_bytes=5000)
    assert read(table).to_pydict() == read(table).to_pydict() == {"n": list(range(3600))}
    assert [(os.path.basename(error.path), error.line, error.kind) for error in errors] == 2 * [
        *((name, 901, "invalid_json") for name in ("a", "b.gz", "c", "d")),
        ("d", 902, "record_too_large"),
        ("d", 903, "torn_record"),
        ("f.gz", 1, "file_cut_short"),
    ]


def test_many_bad_lines_are_all_reported(sf, log):
    errors = []
    assert len(read(sf.scan_ndjson(log(*[b"x\n", {"a": 1}] * 2500), on_error=errors.append))) == 2500
    assert [error.line for error in errors] == list(range(1, 5000, 2))


def test_a_file_that_changes_after_the_call(sf, log):
    path, errors = log({"a": 1}, {"a": 2}), []
    table = sf.scan_ndjson(path, on_error=errors.append)
    with path.open("ab") as file:
        file.write(b'{"a": "grown"}\n')
    rotated = path.rename(path.with_suffix(".1"))
    path.write_bytes(b'{"a": "new"}\n' * 5)
    assert (read(table).to_pydict(), errors) == ({"a": [1, 2]}, [])
    rotated.write_bytes(b'{"b": 1}\n')
    assert len(read(table)) == 0
    assert [(type(error), error.kind, "truncated" in str(error)) for error in errors] == [
        (TruncatedError, "file_changed", True)
    ]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize("types", [None, {"a": "int"}])
def test_a_pipe(sf, tmp_path, types):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[b'{"a":1}\n' * 3], daemon=True).start()
    table = sf.scan_ndjson(pipe, ["a"], types)
    assert read(table).to_pydict() == {"a": [1, 1, 1]}
    if types:
        with pytest.raises(ValueError, match="only once"):
            read(table)


@pytest.mark.parametrize("library", ["polars", "duckdb", "pandas"])
def test_other_libraries_take_the_table_as_it_is(sf, log, tmp_path, library):
    module = pytest.importorskip(library, minversion="3" if library == "pandas" else None)
    records = [{"n": n, "s": {"t": "é", "l": [{"x": 0.5}]}, "none": None} for n in range(3)]
    log(name="empty")
    log(*records)
    table = sf.scan_ndjson(tmp_path)
    if library == "duckdb":
        assert module.from_arrow(table).fetchall() == [tuple(record.values()) for record in records]
    elif library == "polars":
        assert module.DataFrame(table).to_dicts() == records
    else:
        assert list(module.DataFrame.from_arrow(table)["n"]) == [0, 1, 2]


@pytest.mark.parametrize(
    "query",
    [
        "import duckdb; duckdb.from_arrow(table).limit(1).fetchall()",
        "import pyarrow.dataset as d; d.Scanner.from_batches(pyarrow.RecordBatchReader.from_stream(table)).head(1)",
    ],
)
def test_a_table_may_be_left_early(log, query):
    pytest.importorskip(query.split()[1].rstrip(";"))
    path = log(b'{"a":1}\n' * 300_000)
    setup = "import sys, pyarrow, streamfold, streamfold._tables.passes as passes; passes.STEP_BYTES = 999"
    code = f"{setup}; table = streamfold.scan_ndjson(sys.argv[1], ['a'], {{'a': 'int'}}); {query}"
    assert {subprocess.run([sys.executable, "-c", code, path], timeout=60).returncode for _ in range(3)} == {0}
