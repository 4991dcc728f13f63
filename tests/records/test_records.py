import asyncio
import gc
import gzip
import io
import json
import lzma
import pickle
import subprocess
import sys
import weakref
from compression import zstd

import pytest

from streamfold import Event, LimitError, MalformedError, TruncatedError
from support.cases import in_pieces

LINES = b"".join(b'{"n":%d,"t":"\xed\x95\x9c"}\n' % n for n in range(3000))
VALUES = [{"n": n, "t": "한"} for n in range(3000)]
COMPRESSORS = pytest.mark.parametrize("library", [gzip, lzma, zstd], ids=["gzip", "xz", "zstd"])


def read_until_error(reader, kind):
    seen = []
    with pytest.raises(kind) as caught:
        seen.extend(reader)
    return seen, caught.value


def test_every_kind_of_source(sf, tmp_path):
    path = tmp_path / "log"
    path.write_bytes(LINES)
    with path.open("rb") as binary, path.open(encoding="latin-1") as text, path.open("rb", buffering=0) as raw:
        buffers = [LINES, bytearray(LINES), memoryview(LINES), io.BytesIO(LINES), map(bytearray, in_pieces(LINES, 999))]
        for source in [*buffers, path, str(path), binary, text, raw]:
            assert list(sf.iter_ndjson(source)) == VALUES
        assert not any(file.closed for file in (binary, text, raw))


@pytest.mark.parametrize(
    ("source", "advice"),
    [('{"a": 1}\n', "pass bytes"), (["text"], "must be bytes"), (io.StringIO("1"), "binary mode"), (5, "not int")],
)
def test_a_wrong_source_is_explained(sf, source, advice):
    with pytest.raises(TypeError, match=advice):
        list(sf.iter_ndjson(source))


def test_a_missing_file_fails_at_the_call(sf, tmp_path):
    with pytest.raises(FileNotFoundError):
        sf.iter_ndjson(tmp_path / "missing")


@COMPRESSORS
def test_compressed_members_are_joined(sf, library):
    packed = library.compress(LINES[:1001]) + library.compress(LINES[1001:])
    assert list(sf.iter_ndjson(packed)) == list(sf.iter_ndjson(in_pieces(packed, 3))) == VALUES


@COMPRESSORS
def test_a_cut_compressed_file_gives_what_it_holds(sf, library):
    seen, error = read_until_error(
        sf.iter_ndjson(library.compress(LINES) + library.compress(LINES)[:-9]), TruncatedError
    )
    assert (seen[:3000], error.kind) == (VALUES, "file_cut_short")


@COMPRESSORS
@pytest.mark.parametrize("at", [0, 14, 60])
def test_a_corrupt_later_member_is_never_passed_over(sf, library, at):
    later = bytearray(library.compress(LINES))
    later[at : at + 8] = b"\xff" * 8
    seen, _ = read_until_error(sf.iter_ndjson(library.compress(LINES) + later), (MalformedError, TruncatedError))
    assert seen[:3000] == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_marks(sf, encoding):
    data = ("\ufeff" + LINES.decode()).encode(encoding)
    assert list(sf.iter_ndjson(data)) == list(sf.iter_ndjson(gzip.compress(data))) == VALUES


def test_an_error_names_its_place_and_can_be_pickled(sf):
    seen, error = read_until_error(sf.iter_ndjson(b"1\n\n[2,]\n3\n"), MalformedError)
    copy = pickle.loads(pickle.dumps(error))
    assert (seen, copy.kind, copy.line, copy.byte_offset, str(copy)) == ([1], "invalid_json", 3, 3, str(error))
    assert isinstance(error, ValueError)
    assert str(error).endswith("(line 3, byte 3)")


def test_on_error_reads_on(sf):
    errors = []
    source = b'1\n"\xff"\n' + b"9" * 20 + b"\n2\n{"
    assert list(sf.iter_ndjson(source, on_error=errors.append, max_record_bytes=10)) == [1, 2]
    assert [error.kind for error in errors] == ["invalid_utf8", "record_too_large", "torn_record"]


def test_a_decoder_returns_the_records_before_a_fault_first(sf):
    decoder = sf.NDJSONDecoder()
    assert decoder.feed(b"1\n2") == [1]
    assert decoder.feed(b"\nx\n3\n") == [2]
    with pytest.raises(MalformedError):
        decoder.feed(b"4\n")


def test_the_size_limit_includes_the_line_end(sf):
    assert list(sf.iter_ndjson(b"1234\n", max_record_bytes=5)) == [1234]
    with pytest.raises(LimitError):
        sf.NDJSONDecoder(max_record_bytes=5).feed(b"123456")


def test_events(sf):
    decoder = sf.SSEDecoder()
    assert decoder.feed(b"retry: 50\nid: 7\nevent: a\ndata: [1,\ndata: 2]\r") == []
    [event] = decoder.feed(b"\r")
    assert (event, event.json()) == (Event("a", "[1,\n2]", "7", 50), [1, 2])
    assert pickle.loads(pickle.dumps(event)) == event
    assert decoder.feed(b"event: b\ndata: x\n\ndata: y\n\n") == [
        Event("b", "x", "7", 50),
        Event("message", "y", "7", 50),
    ]
    with pytest.raises(MalformedError):
        Event("message", "x").json()


@pytest.mark.parametrize("data", [b"1\nnull\n", b": hi\n\ndata: 1\n\nevent: e\ndata: null\n\ndata: [DONE]\n\n"])
def test_payloads_of_either_framing(sf, data):
    assert list(sf.iter_payloads(data)) == [1, None]


def test_a_record_comes_out_before_the_next_chunk_is_asked_for(sf):
    chunks = iter([b"1\n", b"2\n", b"3\n"])
    with sf.iter_payloads(chunks) as reader:
        assert next(reader) == 1
        assert next(chunks) == b"2\n"
    assert list(reader) == []


def test_a_failing_source_is_a_truncation_with_its_cause(sf):
    def chunks():
        yield b"1\n2"
        raise ConnectionResetError("gone")

    seen, error = read_until_error(sf.iter_ndjson(chunks()), TruncatedError)
    assert (seen, type(error.__cause__)) == ([1], ConnectionResetError)


def test_async_for(sf):
    async def chunks():
        for chunk in in_pieces(b"null\n" + LINES + b"7", 50):
            yield chunk

    async def read(source):
        async with sf.iter_ndjson(source) as reader:
            return [value async for value in reader]

    assert asyncio.run(read(chunks())) == [None, *VALUES, 7]
    assert asyncio.run(read(LINES)) == VALUES


def test_marks_at_the_start_of_a_line_are_passed_over(sf):
    data = b'\xef\xbb\xbf1\n\xef\xbb\xbf{"a":2}\n\x1e3\n\x1e\n\xef\xbb\xbf\x1e4'
    assert list(sf.iter_ndjson(data)) == list(sf.iter_ndjson(in_pieces(data, 1))) == [1, {"a": 2}, 3, 4]
    _, error = read_until_error(sf.iter_ndjson(b"1\n\x1e[1,\x1e2]\n"), MalformedError)
    assert "at character 3" in str(error)


def test_text_without_one_field_is_no_stream_of_events(sf):
    _, error = read_until_error(sf.iter_sse(b"\n10h data: 1\n10h \n"), MalformedError)
    assert (error.kind, error.line) == ("unreadable_body", 2)
    for data in (b"", b"\n \n", b"other\n: comment\n", b"retry: 5\nother\n"):
        assert list(sf.iter_sse(data)) == []


def test_an_error_has_its_path_and_its_record(sf, tmp_path):
    (path := tmp_path / "log").write_bytes(b"1\noops\r\n")
    with path.open("rb") as file:
        for source, name in [(path, str(path)), (file, str(path)), (path.read_bytes(), None)]:
            error = pickle.loads(pickle.dumps(read_until_error(sf.iter_ndjson(source), MalformedError)[1]))
            assert (error.path, error.record) == (name, b"oops\r\n")
            assert str(error) == (f"{name}: " if name else "") + f"{error.args[0]} (line 2, byte 2)"


def test_an_error_that_was_pickled_without_a_path_has_none():
    error = pickle.loads(b"cstreamfold._errors\nMalformedError\n(Vbad\ntR(dVline\nI3\nsVbyte_offset\nI9\nsb.")
    assert (error.path, error.record, str(error)) == (None, None, "bad (line 3, byte 9)")


def test_fields(sf):
    line = b'{"a.b": 1, "a": {"b": 2, "c": [5, {"d": null}], "0": 7}, "x.y": {"z": 3}, "x": {"y": {"w": 4}}}\n'
    wanted = {
        "a.b": 1,
        ("a", "b"): 2,
        "a.c.0": 5,
        ("a", "c", 1): {"d": None},
        "a.0": 7,
        "x.y.z": 3,
        "x.y.w": 4,
        ("a.c",): None,
        "a.c.2": None,
        "a.c.-1": None,
        "a.b.c": None,
    }
    rows = [tuple(wanted.values())] * 5
    assert list(sf.iter_ndjson(line * 5, fields=wanted)) == sf.NDJSONDecoder(fields=wanted).feed(line * 5) == rows
    assert list(sf.iter_payloads(b"data: %b\n" % line * 5, fields=wanted)) == rows
    assert list(sf.iter_ndjson(b'[1,2]\n3\n{"1":4}\n', fields="1")) == [(2,), (None,), (4,)]


@pytest.mark.parametrize("field", [5, (), ("a", -1), ["a"], b"a"])
def test_a_wrong_path_is_explained(sf, field):
    with pytest.raises(TypeError, match="a path is"):
        sf.iter_ndjson(b"", fields=[field])


def test_a_cycle_through_a_record_is_collected(sf):
    class Job:
        def run(self):
            self.reader = sf.iter_ndjson(b'{"a":{"b":1}}\n' * 100)
            for record in self.reader:
                record["a"]["job"] = self
            assert record["a"]["b"] == 1
            return weakref.ref(self)

    job = Job().run()
    gc.collect()
    assert job() is None


def test_permitted_nesting_fits_a_small_stack():
    code = """
import threading, streamfold
data = b"".join(b'{"a":[' * 255 + b"%d" % n + b"]}" * 255 + b"\\n" for n in range(12))
threading.stack_size(128 * 1024)
readers = [streamfold.iter_ndjson(data, fields=fields) for fields in (None, "a")]
threading.Thread(target=lambda: print(*(len(list(reader)) for reader in readers))).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"12", b"12"]


@pytest.mark.parametrize(("data", "cause"), [(b'{"a":1}\r{"a":2}\r', "CR alone"), (b"[\n 1\n]\n", "spans lines")])
def test_a_file_that_is_not_in_lines_has_its_cause_named(sf, data, cause):
    with pytest.raises(MalformedError, match=cause):
        list(sf.iter_ndjson(data))


def test_values_that_repeat_stop_repeating_and_repeat_again(sf):
    phases = [lambda n: "same", lambda n: ["a", 1, 1.0, "1", None, [n]][n * n % 7 % 6], lambda n: f"{n:032}"[n % 9 :]]
    records = [{"v": phase(n), "w": [{"x": phase(n)}]} for phase in phases * 2 for n in range(4000)]
    data = "\n".join(map(json.dumps, records)).encode()
    assert list(map(repr, sf.iter_ndjson(data))) == list(map(repr, records))
    assert repr(list(sf.iter_ndjson(data))) == repr(records)
    assert repr(list(sf.iter_ndjson(data, fields=["v"]))) == repr([(record["v"],) for record in records])


def test_many_fields(sf):
    keys = [f"k{n}" for n in range(300)]
    line = json.dumps(dict.fromkeys(keys, 0) | {"a": {"b": 1}})[:-1].encode() + b', "\\u006b7": 7}\n'
    rows = list(sf.iter_ndjson(line * 2 + b"[5]", fields=[*keys, "a.b", "0"]))
    assert rows == [(*[0] * 7, 7, *[0] * 292, 1, None)] * 2 + [(*[None] * 301, 5)]


def test_an_sse_decoder_knows_how_to_reconnect(sf):
    decoder = sf.SSEDecoder(on_error=lambda error: None)
    assert (decoder.last_event_id, decoder.retry) == ("", None)
    decoder.feed(b"id: 1\ndata: a\n\nretry: 1500\n\nid: 2\n\nid: 3\nretry: 2")
    decoder.close()
    assert (decoder.last_event_id, decoder.retry) == ("2", 1500)
