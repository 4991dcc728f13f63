"""Files, iterables and objects as sources, and what their failures mean."""

import asyncio
import bz2
import enum
import errno
import gzip
import io
import json
import lzma
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from types import MappingProxyType
from unittest.mock import MagicMock, Mock

import pytest

from streamfold import MalformedError, StreamTimeoutError, TruncatedError
from support.cases import capture, in_pieces
from support.sdks import aws_frame

VALUES = [{"n": n, "text": "é"} for n in range(2000)]
TEXT = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in VALUES)


def record(text, done=False):
    return {"model": "m", "message": {"role": "assistant", "content": text}, "done": done}


def line(text, done=False):
    return json.dumps(record(text, done)).encode() + b"\n"


async def arriving(chunks):
    for chunk in chunks:
        yield chunk


def test_a_text_file_that_nobody_else_holds(sf, tmp_path):
    (path := tmp_path / "log").write_text(TEXT, "utf-8")
    assert list(sf.iter_ndjson(path.open(encoding="utf-8"))) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("skip", [next, lambda file: file.readline(), lambda file: file.read(8)], ids=range(3))
def test_a_text_file_is_read_from_where_it_stands(sf, tmp_path, encoding, newline, skip):
    (path := tmp_path / "log").write_text("# title\n" + TEXT, encoding, newline=newline)
    with path.open(encoding=encoding) as file:
        skip(file)
        assert list(sf.iter_ndjson(file)) == VALUES


def test_a_text_pipe_is_read_from_where_it_stands(sf):
    reader, writer = os.pipe()
    with open(writer, "wb") as other_end:
        other_end.write(b"# title\n1\n2\n")
    with open(reader) as pipe:
        pipe.readline()
        assert list(sf.iter_ndjson(pipe)) == [1, 2]


@pytest.mark.parametrize("make", [tempfile.NamedTemporaryFile, tempfile.SpooledTemporaryFile])
def test_a_temporary_text_file(sf, make):
    with make(mode="w+", encoding="utf-8") as file:
        file.write("# title\n" + TEXT)
        file.seek(0)
        file.readline()
        assert list(sf.iter_ndjson(file)) == VALUES


def test_a_text_file_that_cannot_decode_itself_is_malformed(sf, tmp_path):
    (path := tmp_path / "log").write_bytes(TEXT.encode() + b'"\xff"\n')
    with path.open(encoding="utf-8") as file:
        next(file)
        with pytest.raises(MalformedError, match="binary mode"):
            list(sf.iter_ndjson(file))


@pytest.mark.parametrize("reader", ["stream", "iter_ndjson"])
@pytest.mark.parametrize("holding", [lambda reader: reader, aiter], ids=["reader", "iterator"])
def test_reading_on_after_a_cancellation_reports_the_cut(sf, reader, holding):
    async def source():
        yield line("Do ")
        await asyncio.Event().wait()

    async def read():
        items = holding(getattr(sf, reader)(source()))
        await anext(items)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(anext(items), 0.01)
        with pytest.raises(TruncatedError, match="CancelledError"):
            await anext(items)

    asyncio.run(read())


@pytest.mark.parametrize("reader", ["stream", "iter_ndjson"])
@pytest.mark.parametrize("kind", [KeyboardInterrupt, KeyError])
def test_reading_on_after_an_exception_reports_the_cut(sf, reader, kind):
    def source():
        yield line("Do ")
        raise kind

    items = getattr(sf, reader)(source())
    next(items)
    with pytest.raises(kind):
        next(items)
    with pytest.raises(TruncatedError, match=kind.__name__):
        next(items)


class OwnError(Exception):
    pass


def failing_with(error):
    yield line("a")
    raise error


def every_reading(sf, source):
    async def each(reader):
        return [item async for item in reader]

    return [
        lambda: sf.collect(source()),
        lambda: sf.collect(source(), timeout=20),
        lambda: list(sf.iter_ndjson(source())),
        lambda: [response.check() for response in sf.iter_responses(source())],
        lambda: asyncio.run(sf.acollect(arriving(source()), timeout=20)),
        lambda: asyncio.run(each(sf.iter_ndjson(arriving(source())))),
    ]


@pytest.mark.parametrize(
    "error",
    [
        KeyError("k"),
        ValueError(),
        RuntimeError(),
        OwnError(),
        FileNotFoundError(),
        OSError(errno.ENOSPC, "Full"),
        json.JSONDecodeError("", "", 0),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_mistake_in_the_program_is_no_cut(sf, error):
    for read in every_reading(sf, lambda: failing_with(error)):
        with pytest.raises(type(error)) as caught:
            read()
        assert caught.value is error


@pytest.mark.parametrize("error", [ConnectionResetError(), TimeoutError(), EOFError(), OSError(5, "I/O")], ids=repr)
def test_a_failure_of_the_transport_is_a_cut(sf, error):
    for read in every_reading(sf, lambda: failing_with(error)):
        with pytest.raises(TruncatedError, match=type(error).__name__):
            read()


def test_a_callbacks_own_os_error_is_no_cut(sf):
    def quarantine(error):
        raise OSError("the disk is full")

    async def read():
        return [value async for value in sf.iter_ndjson(arriving([b"bad\n"]), on_error=quarantine)]

    with pytest.raises(OSError, match="disk is full"):
        asyncio.run(read())


@pytest.mark.parametrize("mock", [Mock, MagicMock])
def test_a_mock_is_refused(sf, mock):
    with pytest.raises(TypeError, match="pass the body's bytes"):
        sf.collect(mock())


@pytest.mark.parametrize(
    "reading",
    [
        "sf.collect(slow(LINE))",
        "list(sf.stream(slow(LINE)))",
        "list(sf.iter_ndjson(slow(LINE)))",
        "list(sf.iter_ndjson(itertools.repeat(b'bad\\n'), on_error=lambda error: time.sleep(0.001)))",
        "list(sf.iter_responses(b'not a record\\n' * 10**7))",
    ],
)
def test_a_daemon_thread_may_be_reading_at_exit(reading):
    program = f"""
import itertools, threading, time, streamfold as sf
LINE = {line("a")!r}
def slow(chunk):
    while True:
        time.sleep(0.001)
        yield chunk
class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)
threading.Thread(target=lambda: {reading}, daemon=True).start()
time.sleep(0.1)
time.lingers = Lingers()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


def test_the_functions_can_go_to_another_process(sf):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(sf.collect, line("a", True)).result().text == "a"
    for name in sf.__all__:
        if name.islower():
            assert pickle.loads(pickle.dumps(getattr(sf, name))).__self__._engine is getattr(sf, name).__self__._engine


def test_a_timeout_under_trio(sf):
    trio = pytest.importorskip("trio")

    async def stalling():
        yield line("a")
        await trio.sleep_forever()

    assert trio.run(lambda: sf.acollect(arriving([line("a", True)]), timeout=20)).text == "a"
    with pytest.raises(StreamTimeoutError) as caught:
        trio.run(lambda: sf.acollect(stalling(), timeout=0.05))
    assert caught.value.response.text == "a"


def test_an_asyncio_reader_may_have_long_lines(sf):
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(line("x" * 100_000, True))
        reader.feed_eof()
        return await sf.acollect(reader)

    assert asyncio.run(read()).text == "x" * 100_000


def test_an_asynchronous_file(sf, tmp_path):
    trio = pytest.importorskip("trio")
    (path := tmp_path / "log").write_bytes(line("a", True))

    async def read():
        async with await trio.open_file(path, "rb") as file:
            return await sf.acollect(file)

    assert trio.run(read).text == "a"


def test_a_source_that_was_not_awaited_is_explained(sf):
    request = asyncio.sleep(0)
    with pytest.raises(TypeError, match="awaited first"):
        sf.stream(request)
    request.close()


@pytest.mark.parametrize("size", [1, 7, 150, 400, 10**6])
def test_async_deltas_are_the_same_however_the_chunks_are_cut(sf, size):
    data = capture("llamacpp-v1chat-tools-two.sse")

    async def read():
        return [delta async for delta in sf.stream(arriving(in_pieces(data, size)))]

    assert asyncio.run(read()) == list(sf.stream(data))


def test_nothing_is_read_after_the_end(sf):
    async def source():
        yield line("a", True)
        raise AssertionError("read too far")

    async def read():
        return [delta.text async for delta in sf.stream(source())]

    assert asyncio.run(read()) == ["a"]


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compressed_members_cut_anywhere_lose_nothing(sf, library):
    members = [library.compress(b"%d\n" % n * 50) for n in range(3)]
    packed, first = b"".join(members), len(members[0])
    for at in range(1, len(packed)):
        assert list(sf.iter_ndjson([packed[:at], packed[at:]])) == [0] * 50 + [1] * 50 + [2] * 50
    for at in range(first + 1, first + len(members[1])):
        errors = []
        assert list(sf.iter_ndjson(packed[:at], on_error=errors.append))[:50] == [0] * 50
        assert [error.kind for error in errors] == ["file_cut_short"]


def test_a_cut_gzip_file_gives_all_that_zlib_finds_in_it(sf):
    packed = gzip.compress(TEXT.encode())
    for at in range(20, len(packed), 97):
        held = zlib.decompressobj(31).decompress(packed[:at])
        assert list(sf.iter_ndjson(packed[:at], on_error=id)) == VALUES[: held.count(b"\n")]


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_text_after_a_compressed_member_is_never_passed_over(sf, library):
    errors = []
    assert list(sf.iter_ndjson(library.compress(b"1\n") + b"2\n" * 20, on_error=errors.append)) == [1]
    assert [error.kind for error in errors] == ["corrupt_file"]


def test_a_wrong_checksum_is_reported(sf):
    packed = bytearray(gzip.compress(TEXT.encode()))
    packed[-8] ^= 1
    errors = []
    values = list(sf.iter_ndjson(packed, on_error=errors.append))
    assert values == VALUES[: len(values)]
    assert [error.kind for error in errors] == ["corrupt_file"]


def tar_of(data, form):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", format=form) as archive:
        (entry := tarfile.TarInfo("logs/a.log")).size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def zip_of(data):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("a.log", data)
    return out.getvalue()


WHOLE = line("it''s", True)
REQUEST = b"- request:\n    method: POST\n  response:\n    body:\n      string: '\n\n%b'\n" % WHOLE
PACKED = {
    "tar": ("tar archive", tar_of(b"\n" + WHOLE, tarfile.GNU_FORMAT)),
    "pax": ("tar archive", tar_of(b"\n" + WHOLE, tarfile.PAX_FORMAT)),
    "zip": ("zip archive", zip_of(b"\n" + WHOLE)),
    "aws": ("binary event stream", aws_frame("contentBlockDelta", {"delta": {"text": "Hi"}}) * 2),
    "vcrpy": ("YAML cassette", b"interactions:\n" + REQUEST),
    "windows": ("YAML cassette", b"\xef\xbb\xbfinteractions:\r\n" + REQUEST),
    "ruby": ("YAML cassette", b"---\nhttp_interactions:\n" + REQUEST),
    "go": ("YAML cassette", b"# recorded\n---\nversion: 2\ninteractions:\n" + REQUEST),
}


@pytest.mark.parametrize(("name", "data"), PACKED.values(), ids=PACKED)
def test_packed_input_is_refused_by_name(sf, name, data):
    for source in (data, in_pieces(data, 3), gzip.compress(data), bz2.compress(data)):
        [response] = sf.iter_responses(source)
        assert (response.status, response.text, response.problems[0].kind) == ("malformed", "", "packed_input")
        for read in (sf.collect, lambda source: list(sf.iter_ndjson(source))):
            with pytest.raises(MalformedError, match=name):
                read(source)
    with pytest.raises(MalformedError, match=name):
        asyncio.run(sf.acollect(arriving([data])))
    assembler = sf.LogAssembler()
    assert [response.status for response in assembler.feed(data) + assembler.close()] == ["malformed"]


def test_text_that_only_looks_packed_is_read(sf):
    text = "x" * 255 + "mustard"
    assert list(sf.iter_ndjson(f'"{text}"\n'.encode())) == [text]


def test_dicts(sf):
    records = [record("a\ud83d"), MappingProxyType(record("\ude00\u2028")), record("", True)]
    assert sf.collect(records).text == asyncio.run(sf.acollect(arriving(records))).text == "a😀\u2028"
    assert sf.collect(record("alone", True)).text == "alone"
    assert [response.line for response in sf.iter_responses(iter(records * 2))] == [1, 4]
    assert sf.collect(records[:2], check=False).status == "truncated"
    assert sf.LogAssembler().feed(record("fed", True))[0].text == "fed"


@pytest.mark.parametrize("name", ["ollama-v1chat-stop.sse", "llamacpp-v1chat-tool.sse"])
def test_dicts_need_no_done_marker(sf, name):
    whole, records = sf.collect(capture(name)), list(sf.iter_payloads(capture(name)))
    [logged] = sf.iter_responses(records)
    for response in (sf.collect(records), logged):
        assert (response.status, response.text, response.tool_calls) == ("complete", whole.text, whole.tool_calls)
        assert "no_done_marker" not in [problem.kind for problem in response.problems]
    for count in (1, 3):
        assert sf.collect(records[:count], check=False).status == "truncated"


def test_any_object_with_model_dump(sf):
    class Reason(enum.Enum):
        STOP = "stop"

    class Chunk:
        def model_dump(self):
            extras = {"done_reason": Reason.STOP, "created_at": when, "image": b"\xff\xfe"}
            return record("a", True) | extras

    when = datetime(2026, 5, 1, tzinfo=UTC)
    for source in (Chunk(), [Chunk()]):
        response = sf.collect(source)
        assert (response.finish_reason, response.started_at, response.last_record["image"]) == ("stop", when, "//4=")


def test_what_is_no_chunk_is_explained(sf):
    with pytest.raises(TypeError, match="pass the response itself"):
        sf.collect([line("a", True).decode()])
    with pytest.raises(TypeError, match="holds a set"):
        sf.collect([{"a": set()}])
    with pytest.raises(TypeError, match="must be bytes, not dict"):
        sf.NDJSONDecoder().feed({})


def test_several_files_are_sent_to_scan(sf, tmp_path):
    for source in ([tmp_path / "a"], ["a", "b"], tmp_path):
        with pytest.raises((TypeError, IsADirectoryError), match="scan"):
            list(sf.iter_responses(source))


class PipeOfWindows(io.FileIO):
    """It claims to be seekable, as any pipe does there, and seeking does nothing."""

    def seekable(self):
        return True

    def seek(self, *place):
        return 1000

    def tell(self):
        return 1000


def test_a_pipe_that_claims_to_be_seekable_loses_nothing(sf):
    reading, writing = os.pipe()
    os.write(writing, b'header\n{"a":1}\n{"a":2}\n')
    os.close(writing)
    with io.TextIOWrapper(io.BufferedReader(PipeOfWindows(reading)), "utf-8") as text:
        assert text.readline() == "header\n"
        assert list(sf.iter_ndjson(text)) == [{"a": 1}, {"a": 2}]


def test_a_file_can_be_rotated_while_it_is_read(sf, log):
    with sf.iter_ndjson(path := log({"a": 1}, {"a": 2})) as reader:
        assert next(reader) == {"a": 1}
        path.rename(f"{path}.1").unlink()
        assert list(reader) == [{"a": 2}]
