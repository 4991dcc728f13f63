"""`where`, `limit` and the columns of provenance."""

import gzip
import json
import operator
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from support.tables import picked, read, rows

TEN = datetime(2027, 1, 5, 10, tzinfo=UTC)
NUMBERS = [0, -0.0, 1, 1.0, 1.5, -3, 500, 2**53, 2**53 + 1, float(2**53), 2**63, 2**64 + 1, -(10**30), 1e30, 10**30]
STRINGS = ["", "1", "error", "err", "Error", "é", 'a"\\\n', "\uffff", "🙂", "\ud800", "true", "null"]
SCALARS = [*NUMBERS, *STRINGS, True, False, None]
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SPELLINGS = [
    datetime.isoformat,
    lambda time: time.astimezone(timezone(timedelta(hours=1))).strftime("%Y-%m-%d %H:%M:%S %z"),
    lambda time: time.replace(tzinfo=None).isoformat(),
    lambda time: int(time.timestamp()),
    lambda time: int(time.timestamp()) * 10**9,
]
TIMES = {spell(time): time for spell in SPELLINGS for time in (TEN + timedelta(seconds=n) for n in (-1800, 0, 1))}


def kind_of(value):
    return float if type(value) is int else type(value)


def is_equal(one, other):
    return kind_of(one) is kind_of(other) and one == other


def holds(found, name, value):
    """The table of operators in the docs, in plain Python."""
    if name in ("!=", "not in", "not contains"):
        return not holds(found, "==" if name == "!=" else name.removeprefix("not "), value)
    if name in ("==", "in"):
        return any(is_equal(found, each) for each in (value if name == "in" else [value]))
    if name == "contains" and isinstance(found, list):
        return any(is_equal(item, value) for item in found)
    if name == "contains":
        return isinstance(found, str) and isinstance(value, str) and value in found
    found = TIMES.get(found) if isinstance(value, datetime) else found
    return kind_of(found) is kind_of(value) and ORDERS[name](found, value)


def _record(rng, number):
    def value():
        return rng.choice([*SCALARS, *(rng.sample(SCALARS, 9) for _ in range(8)), {}, [[1]]])

    fields = {"a": value(), "b": {"c": value()}, "l": [value()], "t": rng.choice([*TIMES, "soon", None, True])}
    return {"n": number} | {key: item for key, item in fields.items() if rng.random() < 0.9}


def _test(rng):
    path, name = rng.choice(["a", "b.c", "l.0"]), rng.choice(["==", "!=", "in", "not in", "contains", "not contains"])
    if rng.random() < 0.15:
        return "t", rng.choice(list(ORDERS)), TEN.astimezone(timezone(timedelta(hours=-5)))
    if rng.random() < 0.35:
        return path, rng.choice(list(ORDERS)), rng.choice(NUMBERS + STRINGS)
    return path, name, rng.sample(SCALARS, rng.randrange(12)) if name.endswith("in") else rng.choice(SCALARS)


@pytest.mark.parametrize("seed", range(6))
def test_where_is_that_of_plain_python(sf, log, steps, seed):
    rng, matched = random.Random(seed), 0
    records = [_record(rng, number) for number in range(120)]
    lines = (json.dumps(each, ensure_ascii=rng.random() < 0.5).encode(errors="backslashreplace") for each in records)
    path = log(*(line.replace(b'"err', rng.choice([b'"err', b'"\\u0065rr'])) + b"\n" for line in lines))
    for _ in range(10 if sf.ENGINE == "reference" else 50):
        steps(rng)
        alternatives = [[_test(rng) for _ in range(rng.choice([1, 1, 2]))] for _ in range(rng.choice([1, 1, 3]))]
        where, limit = alternatives if alternatives[1:] else alternatives[0], rng.choice([None, None, 0, 1, 7])
        expected = [
            record["n"]
            for record in records
            if any(all(holds(picked(record, at.split(".")), *rest) for at, *rest in each) for each in alternatives)
        ]
        matched += len(expected)
        assert [record["n"] for record in sf.iter_ndjson(path, where=where)] == expected, where
        reader, columns = rng.choice([sf.read_ndjson, sf.scan_ndjson]), rng.choice([["n"], ["n", "@line"], ["n", "*"]])
        table = read(reader(path, columns, where=where, limit=limit, threads=rng.randint(1, 2)))
        assert table["n"].to_pylist() == expected[:limit], where
    assert matched > 100


def test_types_are_those_of_the_rows_that_match(sf, log):
    path = log({"k": 1, "v": 1}, {"k": 2, "v": "n/a", "other": 1})
    assert sf.read_ndjson(path, where=[("k", "==", 1)]).types == {"k": "int", "v": "int"}
    assert rows(sf.read_ndjson(path, ["v"], {"v": "int"}, where=[("k", "==", 1)])) == [{"v": 1}]
    none = read(sf.read_ndjson(path, ["v", "@line"], where=[("k", "==", 3)]))
    assert (len(none), none.column_names) == (0, ["v", "@line"])


def test_a_line_that_does_not_match_is_validated_all_the_same(sf):
    data, where, errors = (
        b'{"k":1,"v":1}\n' * 5 + b'{"k":1,"v":01}\n{"k":2,"k":1}\n{"k":1,"k":2}\n',
        [("k", "==", 2)],
        [],
    )
    assert rows(sf.read_ndjson(data, where=where, on_error=errors.append)) == [{"k": 2}]
    assert list(sf.iter_ndjson(data, fields=["@line"], where=where, on_error=errors.append)) == [(8,)]
    assert [(error.kind, error.line) for error in errors] == [("invalid_json", 6)] * 2


@pytest.mark.parametrize("reader", ["read_ndjson", "scan_ndjson"])
def test_nothing_past_a_limit_counts(sf, log, reader):
    paths, errors = [log({"a": 1}, b"x\n", {"a": 2}, b"y\n", {"a": "text"}), log(b"\x1f\x8bjunk", name="next")], []
    assert rows(getattr(sf, reader)(paths, limit=2, on_error=errors.append)) == [{"a": 1}, {"a": 2}]
    assert [error.line for error in errors] == [2]


def test_a_path_that_no_record_has_is_an_error_at_the_end(sf):
    data, where, seen = b'{"level":"info"}\n' * 2, [("levle", "!=", "error")], []
    with pytest.raises(ValueError, match="'levle'; did you mean 'level'"):
        sf.read_ndjson(data, where=where)
    with pytest.raises(ValueError, match="no record has the tested path 'levle'"):
        seen.extend(sf.iter_ndjson(data, where=where))
    assert (len(seen), len(sf.read_ndjson(data, where=[("levle", "==", None)]))) == (2, 2)
    assert list(sf.iter_ndjson(b"", where=where)) == []


@pytest.mark.parametrize("reader", ["read_ndjson", "scan_ndjson", "iter_ndjson"])
@pytest.mark.parametrize(
    ("where", "error", "example"),
    [
        ("a == 1", TypeError, "where=[("),
        (("a", "==", 1), TypeError, "where=[("),
        ([("a", 1)], TypeError, "where=[("),
        ([("a", "==", 1), [("b", "==", 1)]], TypeError, "where=[("),
        ([("a", "=~", 1)], ValueError, "not contains"),
        ([(5, "==", 1)], TypeError, "http.status"),
        ([("*", "contains", "x")], ValueError, "@record"),
        ([("a", "==", [1])], TypeError, "use 'in'"),
        ([("a", "==", TEN)], TypeError, "'>='"),
        ([("a", "in", "abc")], TypeError, "[500, 503]"),
        ([("a", "in", [[1]])], TypeError, "('a', '==', 500)"),
        ([("a", "<", None)], TypeError, "tzinfo=UTC"),
        ([("a", "<", True)], TypeError, "tzinfo=UTC"),
        ([("a", "<", datetime(2027, 1, 5))], TypeError, "tzinfo=UTC"),
    ],
)
def test_a_wrong_test_is_refused_at_the_call(sf, reader, where, error, example):
    with pytest.raises(error) as caught:
        getattr(sf, reader)(b"oops", where=where)
    assert example in str(caught.value)


@pytest.mark.parametrize(("limit", "error"), [(-1, ValueError), (1.5, TypeError), (True, TypeError), ("1", TypeError)])
def test_a_wrong_limit_is_refused_at_the_call(sf, limit, error):
    with pytest.raises(error, match="limit=100"):
        sf.scan_ndjson(b"{}", limit=limit)


@pytest.mark.parametrize("seed", range(6))
def test_each_row_leads_back_to_its_line(sf, log, steps, seed):
    rng, expected = random.Random(seed), []
    for name in ("a", "b.gz", "c"):
        texts = [rng.choice(["", f'{{"n": {n}, "x": 1.50}}', f'{{"n":{n},"x":2}}']) for n in range(1, 90)]
        data = "".join(text + rng.choice(["\n", "\r\n"]) for text in texts).encode()
        path = log(gzip.compress(data) if name == "b.gz" else data, name=name)
        own = [(str(path), number, text, None) for number, text in enumerate(texts, 1) if text]
        assert list(sf.iter_ndjson(path, fields=["@path", "@line", "@record", "@time"])) == own
        expected += own
    for reader in (sf.read_ndjson, sf.scan_ndjson):
        steps(rng)
        found = rows(reader(path.parent, ["@path", "@line", "*", "@record", "@time"], threads=2))
        assert list(found[0]) == ["@path", "@line", "n", "x", "@record", "@time"]
        assert [(row["@path"], row["@line"], row["@record"], row["@time"]) for row in found] == expected
        assert rows(reader(path.parent, ["n"], where=[("@path", "contains", "b.gz")], threads=2)) == [
            {"n": line} for name, line, *_ in expected if name.endswith("b.gz")
        ]


def test_only_five_names_are_special(sf):
    data = b'{"@timestamp":1,"@line":"own","*":2}\n'
    assert list(sf.iter_ndjson(data, fields=["@timestamp", ("@line",), "@line", ("*",), "*"])) == [
        (1, "own", 1, 2, json.loads(data))
    ]
    assert rows(sf.read_ndjson(data, ["@timestamp", ("@line",)])) == [{"@timestamp": 1, "@line": "own"}]
