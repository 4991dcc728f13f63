"""Plain NDJSON on one core: tables against the query engines, tuples against msgspec, and dicts against the parsers.

The engines differ in types and in the keys that they drop, so of a table only the rows are counted.
"""

import contextlib
import gzip
import io
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from compression import zstd
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import dask.dataframe
import msgspec
import polars
import pyarrow
from isal import igzip

import streamfold
import streamfold.dask
from benchmarks import engines, parsers
from benchmarks.engines import nested
from benchmarks.jobs import values
from benchmarks.sets import FOLDER, RecordSet, generated, record_sets, saved
from benchmarks.timing import Contender, Job
from streamfold import cli

_LARGE = 33
"""How many times the usual size the largest files are."""


def _table(size: int, path: Path, peers: dict[str, Contender], **options: Any) -> Job:
    def ours(engine: Any) -> pyarrow.Table:
        return pyarrow.table(engine.read_ndjson(path, threads=1, **options))

    return Job(size, ours, peers, len, times_reference=False, peers_may_fail=True)


def typed_columns(records: RecordSet) -> Job:
    path, columns = records.path(), records.columns
    return _table(path.stat().st_size, path, engines.tables(path, columns), columns=columns, types=columns)


def all_columns(
    records: RecordSet, compress: Callable[[bytes], bytes] = bytes, suffix: str = "", times: float = 1
) -> Job:
    path = saved(compress(data := records.data(times)), f"input.ndjson{suffix}")
    return _table(len(data), path, engines.tables(path))


def matching_rows(records: RecordSet) -> Job:
    assert records.where
    path = records.path()
    return _table(path.stat().st_size, path, engines.filtered(path, *records.where), where=[records.where])


def tuples(records: RecordSet) -> Job:
    """msgspec only builds its structs; reading their fields is not timed."""
    columns = records.columns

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

    data, decoder = records.data(), msgspec.json.Decoder(struct(nested(columns, "python", struct)))
    peers = {
        "msgspec (structs)": partial(parsers.each(decoder.decode), data),
        "msgspec (structs, decode_lines)": partial(parsers.many(decoder.decode_lines), data),
    }
    return Job(len(data), lambda engine: engine.iter_ndjson(data, fields=columns), dict(peers), answer)


def _command(path: Path, peers: dict[str, Contender], *words: str) -> Job:
    """In this process, as the peers are. Their outputs differ in form, so only their success is compared."""

    def ours(engine: Any) -> None:
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            assert cli.main([*words, "--threads", "1", str(path)]) == 0

    return Job(path.stat().st_size, ours, peers, lambda result: True, times_reference=False, peers_may_fail=True)


def conversion(form: str, records: RecordSet) -> Job:
    path, output = records.path(), FOLDER / f"output.{form}"
    return _command(path, engines.conversions(path, output), "convert", "--records", "-o", str(output))


def against_jq(records: RecordSet) -> Job:
    """As whole commands. jq gets one part of the file, and its time is multiplied."""
    assert records.where
    (keys, operator, value), part = records.where, records.data()
    small, large = saved(part, "part.ndjson"), saved(part * _LARGE)
    field, literal = f".{'.'.join(keys)}", json.dumps(value)
    test = (
        f"{field} | contains({literal})"
        if operator == "contains"
        else f"{field} != null and {field} {operator} {literal}"
    )

    def run(parts: int, *command: Any) -> int:
        with (FOLDER / "output.jsonl").open("wb") as output:
            subprocess.run(command, stdout=output, check=True)
        return parts

    def lines_a_part(parts: int) -> float:
        return (FOLDER / "output.jsonl").read_bytes().count(b"\n") / parts

    ours = (
        sys.executable,
        "-m",
        "streamfold",
        "filter",
        "--threads",
        "1",
        "--where",
        f"{field[1:]} {operator} {literal}",
    )
    peers = {"jq": partial(run, 1, "jq", "-c", f"select({test})", small)}
    return Job(
        len(part) * _LARGE,
        lambda engine: run(_LARGE, *ours, large),
        dict(peers),
        lines_a_part,
        False,
        peer_sample=_LARGE,
    )


def _row_count(path: Path, columns: Any, threads: int) -> int:
    table = streamfold.scan_ndjson(path, columns, columns, threads)
    return sum(map(len, pyarrow.RecordBatchReader.from_stream(table)))


def two_threads(records: RecordSet, is_typed: bool) -> Job:
    """Two scans on two threads each, one after the other, against two processes that scan at once on one each."""
    path, pool = records.path(_LARGE), ProcessPoolExecutor(2)
    count = partial(_row_count, path, records.columns if is_typed else None)
    peers = {"two processes": lambda: list(pool.map(count, (1, 1)))}
    return Job(
        2 * path.stat().st_size, lambda engine: [count(2), count(2)], dict(peers), times_reference=False, cores=2
    )


def eight_gzip_files(records: RecordSet) -> Job:
    packed = igzip.compress(data := records.data())
    for number in range(8):
        saved(packed, f"{number}.gz")
    count = partial(_row_count, FOLDER / "?.gz", None)
    return Job(
        8 * len(data), lambda engine: [count(2)], {"one thread": lambda: [count(1)]}, times_reference=False, cores=2
    )


def documents(records: RecordSet, indent: int | None) -> Job:
    data = json.dumps(list(streamfold.iter_ndjson(records.data(0.5))), indent=indent, ensure_ascii=False).encode()
    peers = engines.tables(path := saved(data, "input.json")) | {"polars": lambda: polars.read_json(path)}
    return _table(len(data), path, peers)


def in_docker(records: RecordSet) -> Job:
    entry = {"stream": "stdout", "time": "2027-01-05T10:00:00.000000000Z"}
    lines = records.data().decode().split("\n")[:-1]
    data = b"".join(msgspec.json.encode({"log": f"{line}\n"} | entry) + b"\n" for line in lines)
    return _table(len(data), path := saved(data), engines.unwrapped(path), unwrap=True)


def small_files(records: RecordSet) -> Job:
    (folder := FOLDER / "small").mkdir(exist_ok=True)
    lines = records.data(0.5).splitlines(keepends=True)
    for number, some in enumerate(batched(lines, max(len(lines) // 10_000, 8), strict=False)):
        (folder / f"{number:05}.ndjson").write_bytes(b"".join(some))
    return _table(sum(map(len, lines)), folder, engines.tables(folder / "*.ndjson"))


def with_dask(records: RecordSet) -> Job:
    path = records.path()
    peers = {"Dask's read_json": lambda: dask.dataframe.read_json(path, blocksize=2**24).compute(scheduler="sync")}

    def ours(engine: Any) -> Any:
        with dask.config.set(scheduler="sync"):
            return streamfold.dask.read_ndjson(path, blocksize=2**24).compute()

    return Job(path.stat().st_size, ours, dict(peers), len, times_reference=False)


def jobs(size: int, seed: int, outside: Path | None) -> Iterator[tuple[str, Callable[[], Job]]]:
    sets, log = record_sets(size, seed, outside), generated(size, seed)
    with_filter, some = [each for each in sets if each.where], sets[::3]
    kinds: list[tuple[str, Callable[[RecordSet], Job], list[RecordSet]]] = [
        ("typed columns", typed_columns, sets),
        ("all columns", all_columns, sets),
        (
            "all columns from gzip",
            partial(all_columns, compress=partial(gzip.compress, compresslevel=6), suffix=".gz"),
            sets,
        ),
        ("all columns of the rows that match", matching_rows, with_filter),
        ("tuples", tuples, sets),
        ("dicts", lambda records: values(records.data()), sets),
        ("`convert --records` to Parquet", partial(conversion, "parquet"), sets),
        ("`convert --records` to CSV", partial(conversion, "csv"), sets),
        ("`convert --records` to JSONL", partial(conversion, "jsonl"), some),
        ("`filter` against jq", against_jq, with_filter if shutil.which("jq") else []),
        ("two threads against two processes, typed columns", partial(two_threads, is_typed=True), sets[:1]),
        ("two threads against two processes, all columns", partial(two_threads, is_typed=False), sets[:1]),
        ("eight gzip files, two threads against one", eight_gzip_files, sets[:1]),
        ("`schema`", lambda records: _command(path := records.path(), engines.descriptions(path), "schema"), some),
        ("`check`", lambda records: _command(path := records.path(), engines.validations(path), "check"), some),
        ("all columns from zstd", partial(all_columns, compress=zstd.compress, suffix=".zst"), some),
        ("all columns from a list", partial(documents, indent=None), some),
        ("all columns from an indented list", partial(documents, indent=2), some),
        ("all columns from Docker's json-file", in_docker, [*sets[:1], log][: 2 if outside else 1]),
        ("all columns of 10 KB", partial(all_columns, times=min(10_000 / size, 1)), some),
        ("all columns of 10,000 small files", small_files, [log]),
        ("all columns with Dask", with_dask, [log]),
    ]
    for name, make, inputs in kinds:
        yield from ((f"{name}: {records.name}", partial(make, records)) for records in inputs)
