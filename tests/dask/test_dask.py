"""`read_ndjson`, and the stores that both Dask readers take."""

import gzip
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import streamfold
from streamfold import MalformedError
from support.commands import chat

pa = pytest.importorskip("pyarrow")
pytest.importorskip("dask.dataframe")
from streamfold.dask import read_ndjson, read_responses  # noqa: E402
from support.tables import changing_log, is_object, loaded, places  # noqa: E402

LINES = b"".join(b'{"n":%d,"link":"http://127.0.0.1/%d"}\n' % (n, n) for n in range(300))


def test_partitions_on_two_workers_are_the_table_of_scan_ndjson(tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "a").write_bytes(changing_log(random.Random(1), 600) + b'{"late":[{"key":1}]}\n')
    (tmp_path / "b.gz").write_bytes(gzip.compress(changing_log(random.Random(1))))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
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
