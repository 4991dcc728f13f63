"""`read_ndjson`, and the stores that both Dask readers take."""

import gzip
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import streamfold
from streamfold import MalformedError
from support import wrappers
from support.commands import chat

pa = pytest.importorskip("pyarrow")
pytest.importorskip("dask.dataframe")
from streamfold.dask import read_ndjson, read_responses  # noqa: E402
from streamfold.dask._stores import StoredFile  # noqa: E402
from support.tables import changing_log, is_object, loaded, places, rows  # noqa: E402

LINES = b"".join(b'{"n":%d,"link":"http://127.0.0.1/%d"}\n' % (n, n) for n in range(300))


def rows_of(frame):
    return pa.Table.from_pandas(frame, preserve_index=False).to_pylist()


@pytest.fixture(scope="module")
def processes():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as running:
        yield running


@pytest.fixture
def cluster(processes):
    with pytest.importorskip("distributed").Client(processes):
        yield


@pytest.mark.usefixtures("cluster")
def test_partitions_on_two_workers_are_the_table_of_scan_ndjson(tmp_path):
    (tmp_path / "a").write_bytes(changing_log(random.Random(1), 600) + b'{"late":[{"key":1}]}\n')
    (tmp_path / "b.gz").write_bytes(gzip.compress(changing_log(random.Random(1))))
    frame = read_ndjson(tmp_path, on_error=repr, blocksize="4kB")
    table = pa.Table.from_pandas(frame.compute(), preserve_index=False)
    assert frame.npartitions > 4
    assert table.equals(pa.table(streamfold.scan_ndjson(tmp_path, on_error=repr)))
    with pytest.raises(MalformedError):
        read_ndjson(tmp_path / "a").compute()


@pytest.mark.parametrize("types", [None, {"a": "json"}])
def test_bad_lines_have_their_place(tmp_path, types):
    (path := tmp_path / "log").write_bytes(data := changing_log(random.Random(2), 300) + b'{"a":1}\n')
    errors = []
    frame = read_ndjson(path.as_uri(), ["a"], types, on_error=lambda error: errors.append(error), blocksize=1000)
    records, bad = loaded(data, is_object)
    assert len(frame.compute(scheduler="sync")) == len(records)
    found = sorted(places(errors), key=lambda place: place[1])
    assert [place[bool(types) :] for place in found] == [place[bool(types) :] for place in bad]
    assert all(line in (None, expected) for (line, *_), (expected, *_) in zip(found, bad, strict=True))


@pytest.fixture(params=["ranges", "no ranges", "no length"])
def address(request):
    pytest.importorskip("aiohttp")
    pytest.importorskip("requests")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = LINES if self.path == "/lines" else "".join(map(chat, range(40))).encode()
            wanted = request.param == "ranges" and re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            self.send_response(206 if wanted else 200)
            body = body[int(wanted[1]) : int(wanted[2]) + 1] if wanted else body
            if request.param != "no length":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", request.param == "ranges"
        server.shutdown()


def test_records_over_http(address):
    frame = read_ndjson(f"{address[0]}/lines", blocksize="4kB")
    assert (list(frame.compute()["n"]), frame.npartitions > 1) == (list(range(300)), address[1])


def test_responses_over_http(address):
    frame = read_responses(f"{address[0]}/chats", columns=["id"], blocksize="4kB")
    assert (list(frame.compute()["id"]), frame.npartitions > 1) == ([f"r{n}" for n in range(40)], address[1])


def test_where_unwrap_and_provenance(log, tmp_path):
    texts = [b'{"n":%d,"http":{"status":%d}}' % (n, 500 if n % 7 == 0 else 200) for n in range(300)]
    plain = log(*(text + b"\n" for text in texts), name="plain")
    pieces = [piece for n, text in enumerate(texts) for piece in wrappers.cri(text, n, size=20)]
    log(*pieces[:15], name="pod/0.log.1")
    log(*pieces[15:], name="pod/0.log")
    columns, where = ["@line", "@time", "*"], [("http.status", ">=", 500)]
    for path, unwrap in ((plain, False), (tmp_path / "pod", True)):
        frame = read_ndjson(path, columns, where=where, unwrap=unwrap, blocksize=1000)
        found = rows_of(frame.compute(scheduler="sync"))
        assert [row["n"] for row in found] == list(range(0, 300, 7))
        assert found == rows(streamfold.scan_ndjson(path, columns, where=where, unwrap=unwrap))
    with pytest.raises(ValueError, match=r"did you mean 'http\.status'"):
        read_ndjson(plain, where=[("http.stauts", ">=", 500)])


@pytest.mark.usefixtures("cluster")
def test_nested_columns_survive_a_shuffle_a_merge_and_parquet(log, tmp_path):
    path = log(*({"n": n, "k": n % 5, "s": {"l": [n, None]}, "l": [{"x": "é"}], "m": {f"k{n}": n}} for n in range(200)))
    types = {"m": {"*": "int"}}
    frame, expected = read_ndjson(path, types=types, blocksize="4kB"), rows(streamfold.scan_ndjson(path, types=types))
    frame.to_parquet(tmp_path / "out", write_index=False)
    results = [
        rows_of(frame.shuffle("k").compute()),
        rows_of(frame[["n", "k", "s"]].merge(frame[["n", "l", "m"]], on="n").compute()),
        pytest.importorskip("pyarrow.parquet").read_table(tmp_path / "out").to_pylist(),
    ]
    assert (frame.npartitions > 2, len(expected)) == (True, 200)
    assert [sorted(result, key=lambda row: row["n"]) for result in results] == [expected] * 3


def test_a_remote_file_is_fetched_about_once_a_pass(monkeypatch):
    store, fetched = pytest.importorskip("fsspec").filesystem("memory"), []
    monkeypatch.setattr(type(store), "store", {})
    store.pipe("/lines", data := LINES * 100)

    def counted(method):
        return lambda *arguments, **options: (fetched.append(part := method(*arguments, **options)), part)[1]

    monkeypatch.setattr(StoredFile, "_read", counted(StoredFile._read))
    frame = read_ndjson("memory://lines", ["n"], {"n": "int"}, blocksize="200kB")
    assert list(frame.compute(scheduler="sync")["n"]) == list(range(300)) * 100
    assert len(data) <= sum(map(len, fetched)) < 1.2 * len(data)
