import gc
import gzip
import os
import random
import signal
import subprocess
import sys
import threading
import time
from itertools import islice

import pytest

import streamfold
from benchmarks import inputs, wire
from streamfold._tables import cuts, responses
from streamfold._tables.columns import COLUMNS, row_of
from support import mutations
from support.cases import CAPTURES, TESTS, capture
from support.logs import as_ollama_v1, cuts_apart, written
from support.streams import DONE, KEYED, REST, START, answer, lines

pyarrow = pytest.importorskip("pyarrow")


def by_place(rows):
    return sorted(rows, key=lambda row: (row["path"], row["byte_offset"] or 0, row["status"], row["text"]))


def rows_of(table):
    return by_place(pyarrow.table(table).to_pylist())


def in_order(path):
    rows = by_place(row_of(str(path), response) for response in streamfold.iter_responses(path))
    assert rows
    return rows


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.ndjson"
    path.write_bytes(inputs.joined(cuts_apart(written("ollama-chat", 400, cut_share=0.1))[:300]))
    return path


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(responses, "STEP_BYTES", 50_000)
    monkeypatch.setattr(responses, "MIN_STEP_BYTES", 50_000)


def test_both_engines_give_the_same_table():
    native, reference = (pyarrow.table(sf.scan(CAPTURES)) for sf in (streamfold, streamfold.reference))
    assert native.schema == reference.schema
    assert native.column_names == list(COLUMNS)
    assert rows_of(native) == rows_of(reference)
    assert len(native) > 100


def test_every_consumer_takes_it_more_than_once(sf, log):
    duckdb, pandas, polars = map(pytest.importorskip, ("duckdb", "pandas", "polars"))
    table = sf.scan(log, columns=["status", "completion_tokens"])
    total = sum(response.usage.completion_tokens or 0 for response in streamfold.iter_responses(log))
    assert polars.DataFrame(table).columns == ["status", "completion_tokens"]
    assert polars.DataFrame(table)["completion_tokens"].sum() == total
    assert duckdb.from_arrow(table).sum("completion_tokens").fetchall() == [(total,)]
    if hasattr(pandas.DataFrame, "from_arrow"):
        assert pandas.DataFrame.from_arrow(table)["completion_tokens"].sum() == total


def test_files_folders_and_globs(sf, tmp_path):
    data = capture("ollama-chat-stop.ndjson")
    (tmp_path / "day").mkdir()
    files = {
        "a[1].log": data,
        "day/b.gz": gzip.compress(data),
        "day/c.gz": b"\x1f\x8bjunk" * 9,
        ".hidden": data,
        "e": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    def statuses(paths):
        return [row["status"] for row in rows_of(sf.scan(paths))]

    assert statuses([tmp_path, tmp_path / "a[1].log"]) == ["complete", "complete", "malformed"]
    assert statuses(f"{tmp_path}/**/*.gz") == ["complete", "malformed"]
    assert statuses(tmp_path / "e") == []


def test_a_wrong_call_fails_at_once(sf, log):
    with pytest.raises(FileNotFoundError, match="No file matches"):
        sf.scan([log, f"{log}*.gz"])
    with pytest.raises(ValueError, match="no column 'txet'"):
        sf.scan(log, columns=["txet"])
    with pytest.raises(ValueError, match="threads"):
        sf.scan(log, threads=0)


def _mixed(seed):
    rng = random.Random(seed)
    return b"".join(
        mutations.mutant(rng) if rng.random() < 0.1 else rng.choice(mutations.samples()) for _ in range(600)
    )


def _late_remains(seed):
    """A response that goes on long after it fell silent."""
    first, *others = written("openai-chat", 200, seed)
    return b"".join(first.chunks[:3]) + inputs.joined(others) + b"".join(first.chunks[3:])


def _prefixed(seed):
    rng, responses = (
        random.Random(seed),
        written("anthropic", 100, seed, cut_share=0.1) + written("openai-chat", 100, seed),
    )
    return b"".join(
        b"2027-01-02T12:%02d:%02dZ %b" % (rng.randrange(60), rng.randrange(60), line)
        + b"INFO: alive\n" * (rng.random() < 0.05)
        for line in inputs.joined(responses).splitlines(keepends=True)
    )


LOGS = {
    **{name: lambda seed, name=name: inputs.joined(written(name, 300, seed, cut_share=0.1)) for name in wire.WRITERS},
    "reused ids": lambda seed: inputs.joined(as_ollama_v1(written("openai-chat", 300, seed, cut_share=0.1), 50)),
    "interleaved": lambda seed: inputs.interleaved(written("openai-chat", 200, seed), 2, seed),
    "mixed and damaged": _mixed,
    "late remains": _late_remains,
    "prefixed": _prefixed,
    "plain and then in envelopes": lambda seed: (
        _mixed(seed)[:300_000] + (TESTS / "recording-1.ndjson").read_bytes() * 200
    ),
}


@pytest.mark.usefixtures("small_steps")
@pytest.mark.parametrize("make", LOGS.values(), ids=LOGS)
def test_rows_do_not_depend_on_the_threads(make, tmp_path):
    path = tmp_path / "log"
    for seed in range(2):
        path.write_bytes(make(seed))
        assert rows_of(streamfold.scan(path, threads=3)) == rows_of(streamfold.scan(path, threads=1)) == in_order(path)


@pytest.mark.usefixtures("small_steps")
def test_most_cuts_hold_in_a_damaged_log(log, monkeypatch):
    redone = []
    read_on = cuts.Segment.read_on
    monkeypatch.setattr(cuts.Segment, "read_on", lambda self, mark: (redone.append(mark), read_on(self, mark)))
    assert [row["text"] for row in rows_of(streamfold.scan(log, threads=2))] == [row["text"] for row in in_order(log)]
    assert len(redone) < log.stat().st_size / 50_000 / 4


@pytest.mark.usefixtures("small_steps")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("change", ["rotate", "truncate"])
def test_a_file_that_changes_while_it_is_read(log, change, threads):
    whole = [row["text"] for row in in_order(log)]
    batches = pyarrow.RecordBatchReader.from_stream(streamfold.scan(log, threads=threads))
    rows = batches.read_next_batch().to_pylist()
    if change == "rotate":
        log.rename(log.with_suffix(".1"))
    log.write_bytes(b"")
    rows += batches.read_all().to_pylist()
    assert {row["text"] for row in rows if row["status"] == "complete"} <= set(whole)
    assert len(rows) == len(whole) or change == "truncate"


@pytest.mark.usefixtures("small_steps")
def test_an_abandoned_scan_leaves_no_thread(log):
    batches = pyarrow.RecordBatchReader.from_stream(streamfold.scan(log, threads=2))
    assert len(list(islice(batches, 2))) == 2
    for thread in threading.enumerate():
        if thread.name == "streamfold":
            thread.join(10)
            assert not thread.is_alive()


def test_no_worker_outlives_python():
    program = """
import atexit, threading, time
atexit.register(lambda: print(threading.active_count()))
from streamfold._files import scheduler
results = scheduler.in_order([(map(time.sleep, [0.02]) for _ in range(20))], 3, lambda result: 0)
next(results)
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60).strip() == b"1"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_ctrl_c_stops_a_scan(tmp_path, log):
    os.mkfifo(pipe := tmp_path / "endless")
    writer = os.open(pipe, os.O_RDWR)
    threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()

    def consume():
        try:
            pyarrow.table(streamfold.scan([pipe, log], threads=2))
        finally:
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        consume()
    os.close(writer)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.usefixtures("small_steps")
def test_a_fork_after_a_scan(log):
    def count():
        return sum(map(len, pyarrow.RecordBatchReader.from_stream(streamfold.scan(log, threads=2))))

    assert count() == 300
    gc.collect()
    if (child := os.fork()) == 0:
        os._exit(count() != 300)
    assert os.waitpid(child, 0)[1] == 0


def test_dask_on_two_workers(log, tmp_path):
    distributed = pytest.importorskip("distributed")
    from streamfold.dask import read_responses

    (tmp_path / "late.sse").write_bytes(_late_remains(1))
    (tmp_path / "packed.gz").write_bytes(gzip.compress(log.read_bytes()))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        frame = read_responses(tmp_path, blocksize=200_000)
        assert frame.npartitions > 6
        assert rows_of(pyarrow.Table.from_pandas(frame.compute(), preserve_index=False)) == rows_of(
            streamfold.scan(tmp_path)
        )
        assert len(read_responses(f"{tmp_path.as_uri()}/*.ndjson", columns=["status"], blocksize=200_000)) == 300


def texts_of(table):
    return sorted((os.path.basename(row["path"]), row["status"], row["text"]) for row in rows_of(table))


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_each_use_finds_every_file_through_links_too(sf, tmp_path):
    for name in ("logs", "disk"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.log").write_bytes(START + REST + DONE)
    (tmp_path / "logs/archive").symlink_to("../disk")
    (tmp_path / "logs/loop").symlink_to(".")
    table = sf.scan(tmp_path / "logs")
    (tmp_path / "logs/logs.log").rename(tmp_path / "logs/logs.log.1")
    (tmp_path / "logs/logs.log").touch()
    assert texts_of(table) == [("disk.log", "complete", "Low tide."), ("logs.log.1", "complete", "Low tide.")]


def test_a_url_is_left_to_dask(sf):
    with pytest.raises(ValueError, match=r"streamfold\.dask"):
        sf.scan("s3://bucket/logs")


def test_a_rotated_file_that_is_cut_short_ends_its_response(sf, tmp_path):
    (tmp_path / "a.2").write_bytes((START + REST + DONE).replace(b'"a"', b'"z"') + START[:50])
    (tmp_path / "a.1.gz").write_bytes(gzip.compress(START[50:])[:-4])
    (tmp_path / "a").write_bytes((START + REST + DONE).replace(b'"a"', b'"b"'))
    expected = [("a", "complete", "Low tide."), ("a.2", "complete", "Low tide."), ("a.2", "truncated", "Low")]
    assert texts_of(sf.scan(tmp_path)) == expected


def test_dask_reads_rotated_logs_in_envelopes(tmp_path):
    pytest.importorskip("dask.dataframe")
    from streamfold.dask import read_responses

    first, *rest = answer("x")
    (tmp_path / "a.1").write_bytes(lines(first))
    (tmp_path / "a").write_bytes(lines(*rest))
    for paths in (tmp_path, tmp_path.as_uri()):
        frame = read_responses(paths, envelope=KEYED, columns=["key", "text"], blocksize=50).compute()
        assert frame.to_numpy().tolist() == [["x", "Low tide."]]
