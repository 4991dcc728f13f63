"""The types that users declare, and the libraries that take them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from support.tables import TEXT, pa, read, rows

TEN = datetime(2027, 1, 5, 10, tzinfo=UTC)
EPOCH = int(TEN.timestamp())
ZONED = [
    "T10:00:00Z",
    "T11:00:00+01:00",
    " 11:00:00 +0100",
    "T11:00+01",
    " 10:00:00,000 UTC",
    "T05:00:00.0000009-05:00",
]

SCALARS = {
    "string": (TEXT, {'"1"': "1", r'"\u00e9\ud800"': "é\ufffd"}, [1, True, [], {}]),
    "int": (pa.int64(), {"-5": -5, str(2**63 - 1): 2**63 - 1}, [1.0, "1", True, 2**63]),
    "uint": (pa.uint64(), {str(2**64 - 1): 2**64 - 1, "0": 0}, [-1, 2**64, 1.0, "1"]),
    "float": (pa.float64(), {"3": 3.0, "0.1": 0.1, "1e22": 1e22}, ["1.5", False, 2**53 + 1, 10**400]),
    "bool": (pa.bool_(), {"false": False, "true": True}, [0, "true"]),
    "text": (TEXT, {'"a"': "a", "1.50": "1.50", '{"a": [1E2, "b"]}': '{"a":[1E2,"b"]}', "true": "true"}, []),
    "json": (TEXT, {'"a"': '"a"', "0.1234567890123456789012": "0.1234567890123456789012", "-0": "-0"}, []),
    "decimal(5,2)": (
        pa.decimal128(5, 2),
        {"999.99": Decimal("999.99"), '"-1.500"': Decimal("-1.50"), "1e2": Decimal("100.00"), "0": Decimal("0.00")},
        [1000, 0.001, "1,5", "", True, float("nan")],
    ),
    "decimal(38,0)": (pa.decimal128(38, 0), {"9" * 38: Decimal("9" * 38)}, [10**38, 0.5]),
    "date": (
        pa.date32(),
        {'"2027-01-05"': date(2027, 1, 5), '"1968-02-29"': date(1968, 2, 29)},
        ["2027-02-29", "2027-01-05T00:00:00", "2027-1-5", 20270105],
    ),
    "datetime": (
        pa.timestamp("us"),
        {
            '"2027-01-05T10:00:00.25"': datetime(2027, 1, 5, 10, 0, 0, 250_000),
            '"2027-01-05 10:00:00"': datetime(2027, 1, 5, 10),
            '"2027-01-05"': datetime(2027, 1, 5),
        },
        ["2027-01-05T10:00:00Z", "2027-01-05T25:00:00", EPOCH],
    ),
    "timestamp": (
        pa.timestamp("us", "UTC"),
        {f'"2027-01-05{clock}"': TEN for clock in ZONED}
        | {str(EPOCH * 1000**power): TEN for power in range(4)}
        | {f"{EPOCH}.5": TEN.replace(microsecond=500_000)}
        | {'"1969-12-31T23:00:00.25-02:00"': datetime(1970, 1, 1, 1, 0, 0, 250_000, UTC)},
        ["2027-01-04", "2027-01-05T10:00:00", "2027-01-05T10:00:00+25:00", "soon", True],
    ),
    "null": (pa.null(), {"null": None}, [0, "", []]),
}
"""Each type's Arrow type, some JSON that fits with its cells, and some values that do not fit."""


@pytest.mark.parametrize("kind", SCALARS)
@pytest.mark.parametrize("columns", [None, ["t", "v"]])
@pytest.mark.parametrize("reader", ["read_ndjson", "scan_ndjson"])
def test_a_value_that_does_not_fit_costs_its_line_alone(sf, log, reader, kind, columns):
    (arrow_type, cells, unfit), errors = SCALARS[kind], []
    good = [b'{"t":["x"],"v":%b}\n' % text.encode() for text in cells] * 3
    bad = [{"t": [1], "v": value, "never": 1} for value in unfit]
    path = log(*good, *bad, {"t": ["y"], "v": None})
    table = read(getattr(sf, reader)(path, columns, {"v": kind}, on_error=errors.append))
    assert table["v"].type == arrow_type
    assert table.to_pylist() == [{"t": ["x"], "v": cell} for cell in cells.values()] * 3 + [{"t": ["y"], "v": None}]
    assert [(error.kind, error.record) for error in errors] == [
        ("unfit_value", json.dumps(line).encode() + b"\n") for line in bad
    ]
    assert all("'v' holds" in str(error) and f"no {kind}" in str(error) for error in errors)


NESTED = {"http": {"status": "int", "hops": [{"at": "date"}]}, "tags": ["string"], "scores": {"*": ["float"]}}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"http": {"status": "200"}}, "'http.status' holds a string that is no int"),
        ({"http": {"hops": [{"at": "2027-01-05"}, {"at": 5}]}}, "'http.hops.1.at' holds an integer that is no date"),
        ({"http": []}, "'http' holds a list that is no struct"),
        ({"tags": ["a", None, True]}, "'tags.2' holds a boolean that is no string"),
        ({"tags": {}}, "'tags' holds an object that is no list"),
        ({"scores": {"a": [1], "b": [2, "x"]}}, "'scores.b.1' holds a string that is no float"),
        ({"scores": 1.5}, "'scores' holds a float that is no map"),
    ],
)
@pytest.mark.parametrize("columns", [None, list(NESTED)])
def test_nested_types_name_the_path_that_does_not_fit(sf, log, columns, record, message):
    good = {"http": {"dropped": 1, "status": 200}, "tags": ["a"], "scores": {"k": [1]}}
    row = {"http": {"status": 200, "hops": None}, "tags": ["a"], "scores": [("k", [1.0])]}
    table = sf.read_ndjson(log(good, good | record, good), columns, NESTED, on_error=(errors := []).append)
    assert (rows(table), table.types) == ([row, row], NESTED)
    assert [(error.line, message in str(error)) for error in errors] == [(2, True)], errors


@pytest.mark.parametrize(
    "kind", ["integer", int, None, [], ["int", "int"], {}, {1: "int"}, {"a": ["x"]}, "decimal(39,0)", "decimal(2,3)"]
)
def test_a_wrong_type_is_refused_with_an_example(sf, kind):
    with pytest.raises(ValueError, match=r"for 'v.*decimal\(10,2\)"):
        sf.scan_ndjson(b"oops", types={"v": kind})


def test_a_misspelt_key_of_types_gets_the_nearest_name(sf, log):
    path = log({"time": 1, "http": {"status": 1}}, {"time": 2})
    with pytest.raises(ValueError, match=r"'http\.stauts'; did you mean 'http\.status'"):
        sf.read_ndjson(path, types={"http.stauts": "int"})
    assert rows(sf.read_ndjson(path, ["time"], {"late": "int"}, limit=1)) == [{"time": 1}]
    assert len(sf.read_ndjson(path, types={"late": "int"}, where=[("late", "!=", 1)])) == 2


def _plain(value):
    """Libraries give a map as a dict or as pairs."""
    return dict(value) if isinstance(value, list) and value and isinstance(value[0], tuple) else value


@pytest.fixture
def every_type(sf):
    """A table with a full row and an empty one, and the first as Python has it."""
    texts = {kind: next(iter(cells)) for kind, (_, cells, _) in SCALARS.items()}
    texts |= {"list": "[1,null]", "struct": '{"a":["x"]}', "map": '{"k":0.5}'}
    types = {kind: kind for kind in SCALARS} | {"list": ["int"], "struct": {"a": ["text"]}, "map": {"*": "float"}}
    line = "{" + ",".join(f'"{name}":{text}' for name, text in texts.items()) + "}\n{}\n"
    row = {kind: next(iter(cells.values())) for kind, (_, cells, _) in SCALARS.items()}
    return sf.read_ndjson(line.encode(), types=types), row | {
        "list": [1, None],
        "struct": {"a": ["x"]},
        "map": {"k": 0.5},
    }


@pytest.mark.parametrize("library", ["pyarrow", "polars", "duckdb", "pandas"])
def test_every_type_goes_to_each_library_and_through_parquet(every_type, library, tmp_path):
    module, parquet = pytest.importorskip(library), pytest.importorskip("pyarrow.parquet")
    (table, row), path = every_type, str(tmp_path / "out.parquet")
    if library == "pyarrow":
        parquet.write_table(taken := read(table), path)
        assert parquet.read_table(path).equals(taken)
        found = [taken.to_pylist()]
    elif library == "polars":
        (taken := module.DataFrame(table)).write_parquet(path)
        found = [taken.to_dicts(), module.read_parquet(path).to_dicts()]
    elif library == "duckdb":
        (taken := module.from_arrow(table)).write_parquet(path)
        both = (taken, module.read_parquet(path))
        found = [[dict(zip(each.columns, cells, strict=True)) for cells in each.fetchall()] for each in both]
    else:
        assert list(module.DataFrame.from_arrow(table).columns) == list(row)
        (taken := read(table).to_pandas(types_mapper=module.ArrowDtype)).to_parquet(path)
        found = [pa.Table.from_pandas(taken).to_pylist()]
    for full, empty in [*found, parquet.read_table(path).to_pylist()]:
        assert ({name: _plain(value) for name, value in full.items()}, empty) == (row, dict.fromkeys(row))
