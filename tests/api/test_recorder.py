"""Recording replies, and reading them back."""

import asyncio
import errno
import gzip
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import streamfold
from streamfold import Recorder
from support.cases import TESTS, capture, in_pieces
from support.server import Reply
from support.streams import DONE, REST, START, kinds, read

OLLAMA = capture("ollama-chat-stop.ndjson")
TEXT = streamfold.collect(OLLAMA).text
unix = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix files")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "llm.log"


def record(path, *replies):
    with Recorder(path) as recorder:
        for chunks in replies:
            assert list(recorder.start().tee(chunks)) == chunks


def outcome(sf, path):
    return [(response.status, response.text) for response in read(sf, path.read_bytes())]


def test_the_first_version_of_the_format_is_still_read(sf):
    responses = sorted(sf.iter_responses(TESTS / "recording-1.ndjson"), key=lambda response: response.key)
    assert [(r.key, r.status, r.text, r.http_status, r.meta, r.timings.first_token_seconds) for r in responses] == [
        ("00000000000000a1", "complete", "Grüße", 200, {"user": "u1"}, 0.25),
        ("00000000000000b2", "error", "", 429, None, None),
        ("00000000000000c3", "truncated", "Low", 200, {"user": "u3"}, 0.5),
    ]


def test_a_later_version_is_refused(sf):
    [response] = read(sf, (TESTS / "recording-1.ndjson").read_bytes().replace(b'"streamfold":1', b'"streamfold":2'))
    assert "upgrade streamfold" in response.problems[0].message


def test_the_body_is_kept_exactly(sf, path):
    body = START + REST.replace(b"tide", "潮🌊".encode()) + DONE
    record(path, in_pieces(body, 1), [bytes(range(256)), b"x" * 3_000_000])
    lines = [json.loads(line) for line in path.read_text("ascii").splitlines()]
    kept = b"".join(line.get("body", "").encode(errors="surrogateescape") for line in lines)
    assert kept == body + bytes(range(256)) + b"x" * 3_000_000
    assert next(iter(sf.iter_responses(path))).text == "Low 潮🌊."


def test_an_http_reply_as_a_source_for_stream(sf, server, path):
    httpx = pytest.importorskip("httpx")
    headers = (("Set-Cookie", "secret"),)
    server.replies += [Reply([lambda _: time.sleep(0.05), OLLAMA], headers=headers), Reply([b"busy"], status=503)]
    with Recorder(path) as recorder, httpx.Client(trust_env=False) as client:
        recording = recorder.start(meta={"user": "u1"})
        with client.stream("POST", server.url) as reply:
            assert "".join(delta.text for delta in sf.stream(recording.tee(reply))) == TEXT
        with client.stream("POST", server.url) as reply:
            assert sf.collect(recorder.start().tee(reply), check=False).http_status == 503
    good, bad = read(sf, path.read_bytes())
    assert (good.status, good.text, good.http_status, good.meta) == ("complete", TEXT, 200, {"user": "u1"})
    assert good.timings.first_token_seconds >= 0.05
    assert (bad.status, bad.http_status, bad.error) == ("error", 503, "busy")
    assert b"secret" not in path.read_bytes()


def test_tasks_and_threads_share_a_recorder(sf, path):
    async def reply():
        for piece in in_pieces(OLLAMA, 50):
            await asyncio.sleep(0)
            yield piece

    async def forward():
        return b"".join([chunk async for chunk in recorder.start().tee(reply())])

    async def together():
        return await asyncio.gather(forward(), forward(), sf.acollect(recorder.start().tee(reply())))

    with Recorder(path) as recorder, ThreadPoolExecutor(4) as pool:
        assert [results[:2] for results in pool.map(lambda _: asyncio.run(together()), range(4))] == [[OLLAMA] * 2] * 4
    assert outcome(sf, path) == [("complete", TEXT)] * 12


def test_dicts_are_passed_on_and_recorded(sf, path):
    record(path, [json.loads(line) for line in OLLAMA.splitlines()])
    assert outcome(sf, path) == [("complete", TEXT)]


def test_a_client_that_leaves_and_a_request_that_fails(sf, path):
    with Recorder(path) as recorder:
        for _ in recorder.start().tee([START, REST, DONE]):
            break
        with recorder.start():
            pass
        recorder.start()
    assert outcome(sf, path) == [("truncated", "Low"), ("truncated", ""), ("truncated", "")]


def test_a_lost_line_shows_and_costs_no_other_response(sf, path):
    with Recorder(path) as recorder:
        list(zip(*(recorder.start().tee([START, START[:6], START[6:], REST, DONE]) for _ in "xy"), strict=True))
    lines = path.read_bytes().splitlines(keepends=True)
    for remains in (b"", b'{"strea'):
        data = b"".join([*lines[:4], remains, lines[5], lines[7], *lines[8:]])
        assert [kinds(response) for response in read(sf, data) if response.key] == [["lost_bytes"], []]
    assert all("missing_start" in kinds(response) for response in read(sf, b"".join(lines[8:])))


def test_it_starts_on_a_new_line_after_a_crash(sf, path):
    path.write_bytes(b'{"streamfold":1,"id":"a","n":0,"ti')
    record(path, [OLLAMA])
    assert all(map(json.loads, path.read_bytes().splitlines()[1:]))
    assert outcome(sf, path) == [("truncated", ""), ("complete", TEXT)]


@unix
def test_the_file_is_its_owners_alone(path):
    record(path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    record(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_it_follows_a_rotation(sf, path):
    pyarrow = pytest.importorskip("pyarrow")
    with Recorder(path) as recorder:
        spanning = iter(recorder.start().tee(in_pieces(OLLAMA, 200)))
        next(spanning)
        path.rename(f"{path}.1")
        list(recorder.start().tee([OLLAMA]))
        list(spanning)
    rows = pyarrow.table(sf.scan(path.parent, columns=["path", "status"])).to_pylist()
    assert sorted((row["path"], row["status"]) for row in rows) == [(str(path), "complete"), (f"{path}.1", "complete")]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that is always full")
def test_a_full_disk_raises_after_the_chunk_has_been_passed_on():
    seen = []
    with Recorder("/dev/full") as recorder, pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        seen.extend(recorder.start().tee([b"a", b"b"]))
    assert seen == [b"a"]


def test_misuse_is_refused(path):
    with Recorder(path) as recorder:
        with pytest.raises(TypeError):
            recorder.start(meta={"when": object()})
        recording = recorder.start()
        with pytest.raises(TypeError, match="not asynchronous"):
            aiter(recording.tee([b""]))
        with pytest.raises(ValueError, match="one reply"):
            recording.tee([b""])
    with pytest.raises(ValueError, match="after close"):
        recorder.start()


WRITER = """
import sys, time, streamfold
path, name, body = sys.argv[1], sys.argv[2], sys.stdin.buffer.read()
with streamfold.Recorder(path) as recorder:
    for number in range(60):
        chunks = (body[at : at + 40] for at in range(0, len(body), 40))
        for count, _ in enumerate(recorder.start({"name": name}).tee(chunks)):
            if (name, number, count) == ("killed", 30, 9):
                print(flush=True)
                time.sleep(60)
"""


def test_four_processes_of_which_one_is_killed(path):
    names, pipes = ["killed", "a", "b", "c"], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, name], **pipes) for name in names]
    for writer in writers:
        writer.stdin.write(OLLAMA)
    for writer in writers:
        writer.stdin.close()
    writers[0].stdout.readline()
    writers[0].kill()
    for writer in writers:
        writer.stdout.close()
        writer.wait()
    responses = read(streamfold, path.read_bytes())
    assert [response.text for response in responses if response.status == "complete"] == [TEXT] * 210
    assert [(r.meta["name"], r.status) for r in responses if r.status != "complete"] == [("killed", "truncated")]


def ends(path):
    lines = map(json.loads, path.read_bytes().splitlines())
    return [(line.get("cause"), line.get("exception")) for line in lines if "end" in line]


def test_a_recorder_for_each_thread(path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: record(path, *[in_pieces(OLLAMA, 300)] * 60), range(4)))
    assert outcome(streamfold, path) == [("complete", TEXT)] * 240


@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_rotation_that_compresses_loses_no_line(sf, path, is_made_again):
    with Recorder(path) as recorder:
        next(chunks := iter(recorder.start().tee(in_pieces(OLLAMA, 200))))
        old = path.rename(f"{path}.1")
        if is_made_again:
            path.touch()
        old.with_suffix(".1.gz").write_bytes(gzip.compress(old.read_bytes()))
        old.unlink()
        list(chunks)
    joined = gzip.decompress(old.with_suffix(".1.gz").read_bytes()) + path.read_bytes()
    assert [(each.status, each.text) for each in read(sf, joined)] == [("complete", TEXT)]


def test_a_recording_says_why_it_ended(sf, path):
    def broken():
        yield START
        raise ConnectionResetError("secret")

    def slow():
        yield START
        time.sleep(0.02)
        yield b": ping\n\n"

    with Recorder(path) as recorder:
        with sf.stream(recorder.start().tee(iter([START, REST]))) as stream:
            next(stream)
        sf.collect(recorder.start().tee(broken()), check=False)
        sf.collect(recorder.start().tee(slow()), check=False, timeout=0.01)
        recorder.start().close()
        list(recorder.start().tee([START]))
        sf.collect(recorder.start().tee(iter([START, DONE])), check=False)
    causes = [("cancelled", None), ("failed", "ConnectionResetError"), ("failed", "TimeoutError"), ("failed", None)]
    assert (ends(path)[:5], b"secret" in path.read_bytes()) == ([*causes, (None, None)], False)
    # The last was closed at its `[DONE]`, so it is the server that cut it short.
    assert [kinds(each)[0] for each in read(sf, path.read_bytes())] == [
        "cancelled",
        *["interrupted"] * 3,
        "no_end",
        "no_end",
    ]


def by_hand(*lines):
    """Each is its seconds since the request, and its chunk or its fields."""
    parts = ((at, part if isinstance(part, dict) else {"body": part.decode()}) for at, part in [(0, {}), *lines])
    return b"".join(
        json.dumps({"streamfold": 1, "id": "a", "n": n, "time": 1_800_000_000 + at} | fields).encode() + b"\n"
        for n, (at, fields) in enumerate(parts)
    )


def usage(tokens, reasoning=0):
    counts = {"completion_tokens": tokens, "completion_tokens_details": {"reasoning_tokens": reasoning}}
    return b"data: %b\n\n" % json.dumps({"id": "a", "choices": [], "usage": counts}).encode()


@pytest.mark.parametrize(
    ("lines", "timings"),
    [
        ([(1, START), (5, REST), (6, usage(8) + DONE)], (1, 4, 2, 6)),
        ([(1, START), (5, REST), (6, usage(108, 100) + DONE)], (1, 4, 2, 6)),
        ([(1, START + REST), (2, usage(8) + DONE)], (1, None, None, 2)),
        ([(30, {"end": True, "cause": "failed"})], (None, None, None, 30)),
    ],
    ids=["streamed", "hidden reasoning", "in one chunk", "no reply"],
)
def test_the_recorders_clock_gives_the_times(sf, lines, timings):
    [response] = read(sf, by_hand(*lines))
    found = response.timings
    assert (
        found.first_token_seconds,
        found.generation_seconds,
        found.tokens_per_second,
        found.total_seconds,
    ) == timings
    assert response.started_at.timestamp() == 1_800_000_000


def test_the_servers_own_times_stand(sf):
    [response], own = read(sf, by_hand((100, OLLAMA))), sf.collect(OLLAMA).timings
    assert response.timings == own._replace(first_token_seconds=100)
    assert response.started_at.timestamp() == 1_800_000_000


@pytest.mark.parametrize("size", [1, 100])
def test_raw_gzip_is_recorded_decoded(sf, path, size):
    packed = gzip.compress(OLLAMA)
    record(path, in_pieces(packed, size), in_pieces(packed[:-40] + b"\xff" * 40, size))
    assert [status for status, _ in outcome(sf, path)] == ["complete", "malformed"]
