"""Folders, rotation, compression, and files that change or go to another process."""

import gzip
import multiprocessing
import os
import pickle
import random
import signal
import struct
import zlib
from compression import zstd
from concurrent.futures import ProcessPoolExecutor

import pytest

import streamfold
from streamfold._files.file import File
from streamfold._files.rotation import logs_of
from support.streams import DONE, REST, START
from support.tables import pa, read, rows

READERS = pytest.mark.parametrize("reader", ["read_ndjson", "scan_ndjson"])


def numbered(*bounds):
    return b"".join(b'{"n":%d}\n' % n for n in range(*bounds))


def numbers(table):
    return [row["n"] for row in rows(table)]


def test_a_folders_markers_are_no_data(sf, log, tmp_path):
    for name in ("_SUCCESS", "_temporary/0/part", ".part.crc", ".git/x", "part._COPYING_"):
        log({"n": -1}, name=name)
    for number, name in enumerate(["part", "_day=1/part", "day=2/part"]):
        log({"n": number}, name=name)
    assert numbers(sf.read_ndjson(tmp_path)) == sorted(numbers(sf.read_ndjson(f"{tmp_path}/**/*"))) == [0, 1, 2]
    assert numbers(sf.read_ndjson([tmp_path / "_SUCCESS", f"{tmp_path}/_temporary/*/*"])) == [-1, -1]


@pytest.mark.parametrize(
    ("plain", "name", "other", "expected"),
    [
        (numbered(900), "x.gz", gzip.compress(numbered(900)), range(900)),
        (numbered(900), "x.gz", gzip.compress(numbered(900))[:700], range(900)),
        (numbered(900), "x.tmp", gzip.compress(numbered(900))[:5], range(900)),
        (numbered(900), "x.gz", b"", range(900)),
        (numbered(2), "x.zst", zstd.compress(numbered(5)), range(5)),
        (numbered(2), "x.gz", gzip.compress(numbered(2, 5)), range(5)),
    ],
    ids=["copy", "half", "just begun", "empty", "longer", "different"],
)
def test_a_file_that_is_being_compressed_is_read_once(sf, log, tmp_path, plain, name, other, expected):
    log(plain, name="x")
    log(other, name=name)
    assert sorted(numbers(sf.read_ndjson(tmp_path))) == list(expected)


@pytest.mark.parametrize(
    "expected",
    [
        [["a.10.gz", "a.9.gz"], ["a.2.zst", "a.1", "a"], ["b"]],
        [["a.1", "a.0", "a"]],
        [["a.2"], ["a"]],
        [["a-20270101.gz", "a-20270102", "a"], ["b.2027-01-01_23", "b.2027-01-02_00", "b"]],
        [["a-20261231", "a-20270101"], ["a-20270103", "a"]],
        [["0.log.20270105-090000.gz"], ["0.log.20270105-100000", "0.log"]],
        [["app-2027-01-04T10-00-00.000.log.gz"], ["app-2027-01-05T10-00-00.000.log", "app.log"]],
        [["part.1"], ["part.2"]],
    ],
)
def test_which_files_are_one_log(expected):
    names = sorted(name for log in expected for name in log)
    assert logs_of(names, lambda folder: names) == expected


def test_a_file_that_was_not_asked_for_is_a_gap():
    names = ["a-20270101", "a-20270102", "a"]
    assert logs_of(["a", "a-20270101"], lambda folder: names) == [["a-20270101"], ["a"]]


@pytest.mark.parametrize(("older", "is_joined"), [("a.1", True), ("a.2", False)])
def test_no_response_is_joined_across_a_gap(sf, log, tmp_path, older, is_joined):
    log(START, name=older)
    log(REST, DONE, name="a")
    found = [(row["status"], row["text"]) for row in rows(sf.scan(tmp_path))]
    assert ((found == [("complete", "Low tide.")]), len(found)) == (is_joined, 2 - is_joined)


@pytest.mark.parametrize("types", [None, {"n": "int"}])
@pytest.mark.parametrize("change", ["replaced", "removed", "written again", "written again, longer"])
def test_a_replaced_file_never_gives_anothers_rows(sf, log, change, types):
    path, errors = log(numbered(10, 20)), []
    strict, lenient = (sf.scan_ndjson(path, ["n"], types, on_error=each) for each in (None, errors.append))
    assert numbers(strict) == list(range(10, 20))
    if change == "replaced":
        log(numbered(20, 30), name="new").replace(path)
    elif change == "removed":
        path.unlink()
    else:
        path.write_bytes(numbered(20, 40 if change.endswith("longer") else 30))
        os.utime(path, (1, 1))
    with pytest.raises(Exception, match="since it was found"):
        read(strict)
    assert (rows(lenient), [(error.kind, error.path) for error in errors]) == ([], [("file_changed", str(path))])


def test_an_open_file_is_read_from_where_it_stands(sf, log):
    with log(b"a heading\n", numbered(3)).open("rb") as file:
        file.readline()
        table = sf.scan_ndjson(file)
    assert numbers(table) == numbers(table) == [0, 1, 2]
    with gzip.open(log(gzip.compress(numbered(3)), name="packed")) as file:
        assert numbers(sf.read_ndjson([file, memoryview(numbered(3, 5))])) == [0, 1, 2, 3, 4]


def _gzip_with_every_header(data):
    header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x04\x00ab\x00\x00" + b"a name\0" + b"a comment\0"
    body = zlib.compress(data, wbits=-15) + struct.pack("<II", zlib.crc32(data), len(data))
    return header + struct.pack("<H", zlib.crc32(header) & 0xFFFF) + body


def _long_zstd(data):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    return packer.compress(data) + packer.flush()


SKIPPABLE = struct.pack("<II", 0x184D2A50, 4) + b"size"
PACKINGS = {
    "gzip members": lambda data: gzip.compress(data[:99]) + gzip.compress(b"") + gzip.compress(data[99:]) + bytes(9),
    "gzip header CRC": lambda data: _gzip_with_every_header(data[:99]) + _gzip_with_every_header(data[99:]),
    "zstd skippable": lambda data: SKIPPABLE + zstd.compress(data[:99]) + SKIPPABLE + zstd.compress(data[99:]),
    "zstd long": _long_zstd,
}


@pytest.mark.parametrize("chunk_bytes", [3, 10**6])
@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
def test_valid_compression_of_every_making(sf, log, monkeypatch, pack, chunk_bytes):
    monkeypatch.setattr(File, "chunk_bytes", chunk_bytes)
    path = log(pack(numbered(50)))
    assert numbers(sf.read_ndjson(path)) == [record["n"] for record in sf.iter_ndjson(path)] == list(range(50))


@READERS
@pytest.mark.usefixtures("small_steps")
def test_a_compressed_file_that_is_cut_short_keeps_its_whole_lines(sf, log, reader):
    cut, errors = gzip.compress(numbered(900))[:1000], []
    count = zlib.decompressobj(31).decompress(cut).count(b"\n")
    table = getattr(sf, reader)([log(cut), numbered(count, 900)], threads=2, on_error=errors.append)
    assert (numbers(table), [(error.kind, error.line) for error in errors]) == (
        list(range(900)),
        [("file_cut_short", count + 1)],
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("length", [40, 3000, 20_000])
@pytest.mark.parametrize("before", [0, 100])
def test_a_record_after_a_gap_of_nuls_is_kept(sf, log, steps, pack, length, before):
    path = log(pack(numbered(before) + bytes(length) + numbered(before, 200)))
    for seed, reader in enumerate([sf.read_ndjson, sf.scan_ndjson, sf.iter_ndjson]):
        steps(random.Random(seed + length))
        found = reader(path, max_record_bytes=5000, on_error=(errors := []).append)
        assert [row["n"] for row in (found if seed == 2 else rows(found))] == list(range(200))
        assert [(error.kind, error.line) for error in errors] == [("nul_gap", before + 1)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_a_line_over_the_limit_costs_itself_alone(sf, log, steps, pack, seed):
    long = b'{"n":"%b"}\n' % (b"x" * 9000)
    steps(random.Random(seed))
    path, errors = log(pack(numbered(50) + long + numbered(51, 99) + long)), []
    found = rows(sf.read_ndjson(path, ["n", "@line"], threads=2, max_record_bytes=1000, on_error=errors.append))
    assert found == [{"n": n, "@line": n + 1} for n in range(99) if n != 50]
    assert [(error.kind, error.line, error.byte_offset) for error in errors] == [
        ("record_too_large", 51, len(numbered(50))),
        ("record_too_large", 100, len(numbered(50) + long + numbered(51, 99))),
    ]


def test_a_lazy_table_goes_to_a_process_pool(log):
    path, chats = log(numbered(9)), log(START, REST, DONE, name="chats")
    tables = [
        table
        for sf in (streamfold, streamfold.reference)
        for table in (
            sf.scan_ndjson(path, where=[("n", ">", 5)], limit=2),
            sf.scan_ndjson(numbered(1)),
            sf.scan(chats, columns=["text"]),
        )
    ]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        found = [table.to_pydict() for table in pool.map(pa.table, tables)]
    assert found == [{"n": [6, 7]}, {"n": [0]}, {"text": ["Low tide."]}] * 2


def test_a_table_of_an_open_file_says_why_it_cannot_be_pickled(sf, log):
    with log(numbered(1)).open("rb") as file, pytest.raises(TypeError, match="from a path"):
        pickle.dumps(sf.scan_ndjson(file))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.usefixtures("small_steps")
@pytest.mark.parametrize("threads", [1, 2])
def test_a_forked_child_cannot_go_on_with_a_read(sf, log, threads):
    batches = pa.RecordBatchReader.from_stream(sf.scan_ndjson(log(numbered(900)), threads=threads))
    first = batches.read_next_batch()["n"].to_pylist()
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            batches.read_all()
        except Exception as error:
            status = 0 if "fork" in str(error) else 2
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert first + batches.read_all()["n"].to_pylist() == list(range(900))
