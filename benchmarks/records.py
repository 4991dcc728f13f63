"""Plain NDJSON on one core: tables against the query engines, tuples against msgspec, and dicts against the parsers."""

import lzma
import random
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import chdb
import duckdb
import msgspec
import polars
import pyarrow
import pyarrow.json

import streamfold
from benchmarks import inputs, parsers
from benchmarks.jobs import log_of, values
from benchmarks.timing import Job

Columns = dict[tuple[str, ...], str]
"""Each column's keys, and its type."""

_FOLDER = tempfile.TemporaryDirectory()
_REAL: dict[str, Columns] = {
    "zeek-dns": {("ts",): "string", ("id.orig_h",): "string", ("rtt",): "float"},
    "nginx-status": {("timestamp",): "int", ("connections", "active"): "int", ("requests", "total"): "int"},
    "wikipedia": {("url",): "string", ("title",): "string"},
    "gsm8k-solutions": {("question",): "string", ("175b_verification", "is_correct"): "bool"},
}
_SERVICE: Columns = {("time",): "string", ("http", "status"): "int", ("ms",): "float"}
_OLLAMA: Columns = {("created_at",): "string", ("message", "content"): "string", ("done",): "bool"}
_TYPES = {
    "python": {"string": str, "int": int, "float": float, "bool": bool},
    "polars": {"string": polars.String, "int": polars.Int64, "float": polars.Float64, "bool": polars.Boolean},
    "pyarrow": {
        "string": pyarrow.string(),
        "int": pyarrow.int64(),
        "float": pyarrow.float64(),
        "bool": pyarrow.bool_(),
    },
    "DuckDB": {"string": "VARCHAR", "int": "BIGINT", "float": "DOUBLE", "bool": "BOOLEAN"},
    "chDB": {
        "string": "Nullable(String)",
        "int": "Nullable(Int64)",
        "float": "Nullable(Float64)",
        "bool": "Nullable(Bool)",
    },
}


def _two_kinds_record(rng: random.Random) -> dict[str, Any]:
    """Requests and errors in no order, with keys at several depths and values of many lengths."""
    stamp = f"2026-10-05T09:{rng.randrange(60):02}:{rng.uniform(0, 59):09.6f}Z"
    head = {"ts": stamp, "level": rng.choice(("info", "info", "warn")), "host": f"web-{rng.randrange(12)}"}
    if rng.random() < 0.7:
        path = "/" + "/".join(inputs.letters(rng, rng.randint(3, 9)) for _ in range(rng.randint(1, 3)))
        http = {"method": rng.choice(("GET", "POST")), "path": path, "status": rng.choice((200, 200, 304, 500))}
        return head | {
            "http": http,
            "ms": round(rng.expovariate(0.02), 3),
            "user": rng.choice((None, rng.randrange(999))),
        }
    tags = [inputs.letters(rng, 5) for _ in range(rng.randrange(4))]
    return head | {
        "msg": f'job "{inputs.letters(rng, 8)}" failed\nretrying',
        "attempt": rng.randint(1, 5),
        "tags": tags,
    }


@cache
def _file(name: str, size: int, seed: int, outside: Path | None) -> Path:
    if outside and name in _REAL:
        once = lzma.decompress((outside / "ndjson" / f"{name}.ndjson.xz").read_bytes())
        data = once * (size // len(once)) or once[: once.index(b"\n", size) + 1]
    elif name == "an Ollama log":
        data = log_of("ollama-chat", size, seed)
    else:
        data = inputs.ndjson(inputs.service_record if name == "a service's log" else _two_kinds_record, size, seed)
    path = Path(_FOLDER.name, f"{_file.cache_info().misses}.ndjson")
    path.write_bytes(data)
    return path


def _nested(columns: Columns, library: str, struct: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    """The top-level keys that hold the columns, with their types as a library writes them."""
    inner: dict[str, Columns] = {}
    for (first, *rest), kind in columns.items():
        inner.setdefault(first, {})[tuple(rest)] = kind
    return {
        key: _TYPES[library][within[()]] if () in within else struct(_nested(within, library, struct))
        for key, within in inner.items()
    }


def _engines(path: Path, columns: Columns | None) -> dict[str, Callable[[], Any]]:
    """With no columns they sample their schema, as they do by default."""

    def sql_fields(fields: dict[str, str]) -> str:
        return ", ".join(f'"{key}" {kind}' for key, kind in fields.items())

    database, one_thread = duckdb.connect(config={"threads": 1}), pyarrow.json.ReadOptions(use_threads=False)
    schema = duck_columns = arrow_options = structure = None
    if columns:
        schema = _nested(columns, "polars", polars.Struct)
        duck_columns = _nested(columns, "DuckDB", lambda fields: f"STRUCT({sql_fields(fields)})")
        arrow_schema = pyarrow.schema(_nested(columns, "pyarrow", pyarrow.struct))
        arrow_options = pyarrow.json.ParseOptions(explicit_schema=arrow_schema, unexpected_field_behavior="ignore")
        structure = sql_fields(_nested(columns, "chDB", lambda fields: f"Tuple({sql_fields(fields)})"))
    duck_query = f"from read_ndjson('{path}'{f', columns={duck_columns}' if columns else ''})"
    settings = "settings max_threads = 1, input_format_parallel_parsing = 0"
    click_query = f"select * from file('{path}', JSONEachRow, '{structure or 'auto'}') {settings}"
    return {
        "polars": lambda: polars.read_ndjson(path, schema=schema),
        "DuckDB": lambda: database.sql(duck_query).to_arrow_table(),
        "pyarrow": lambda: pyarrow.json.read_json(path, one_thread, arrow_options),
        "chDB": lambda: chdb.query(click_query, "ArrowTable"),
    }


def table(path: Path, columns: Columns | None) -> Job:
    """The engines differ in types and in the keys that they drop, so only the rows are counted."""

    def ours(engine: Any) -> pyarrow.Table:
        return pyarrow.table(engine.scan_ndjson(path, columns, columns, threads=1))

    return Job(path.stat().st_size, ours, _engines(path, columns), len, times_reference=False)


def tuples(path: Path, columns: Columns) -> Job:
    """msgspec only builds its structs; reading their fields is not timed."""

    def struct(fields: dict[str, Any]) -> Any:
        names = {key: f"field_{key.encode().hex()}" for key in fields}
        members = [(names[key], kind | None, None) for key, kind in fields.items()]
        return msgspec.defstruct("Record", members, rename={name: key for key, name in names.items()}, gc=False)

    def picked(record: Any, keys: tuple[str, ...]) -> Any:
        for key in keys:
            record = getattr(record, f"field_{key.encode().hex()}", None)
        return record

    def answer(records: Any) -> list[Any]:
        return [each if type(each) is tuple else tuple(picked(each, keys) for keys in columns) for each in records]

    data, decoder = path.read_bytes(), msgspec.json.Decoder(struct(_nested(columns, "python", struct)))
    peers = {
        "msgspec (structs)": partial(parsers.each(decoder.decode), data),
        "msgspec (structs, decode_lines)": partial(parsers.many(decoder.decode_lines), data),
    }
    return Job(len(data), lambda engine: engine.iter_ndjson(data, fields=columns), dict(peers), answer)


def two_threads(path: Path, columns: Columns | None) -> Job:
    """Two scans on two threads each, one after the other, against two scans at once that share no work."""

    def count(threads: int) -> int:
        batches = pyarrow.RecordBatchReader.from_stream(streamfold.scan_ndjson(path, columns, columns, threads))
        return sum(map(len, batches))

    def at_once() -> list[int]:
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(count, (1, 1)))

    peers = {"two independent scans": at_once}
    return Job(2 * path.stat().st_size, lambda engine: [count(2), count(2)], dict(peers), times_reference=False)


def jobs(size: int, seed: int, outside: Path | None) -> Iterator[tuple[str, Callable[[], Job]]]:
    real = _REAL if outside else {}
    logs = real | {"a service's log": _SERVICE, "an Ollama log": _OLLAMA}

    def job(make: Callable[..., Job], name: str, *arguments: Any, size: int = size) -> Callable[[], Job]:
        return lambda: make(_file(name, size, seed, outside), *arguments)

    for name, columns in logs.items():
        yield f"`scan_ndjson`, typed columns, {name}", job(table, name, columns)
    for name in logs:
        yield f"`scan_ndjson`, all columns, {name}", job(table, name, None)
    for name, columns in logs.items():
        yield f"`iter_ndjson(fields=…)`, {name}", job(tuples, name, columns)
    for name in [*real, "a log with two kinds of record"]:
        yield f"`iter_ndjson`, {name}", job(lambda path: values(path.read_bytes()), name)
    for label, chosen in (("typed columns", _OLLAMA), ("all columns", None)):
        yield f"`scan_ndjson`, two threads, {label}", job(two_threads, "an Ollama log", chosen, size=size * 20 // 3)
