"""The page's server. The page itself is tested in `browser/`."""

import gzip
import json
import re
import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest

from streamfold.cli.web.upload import MAX_BYTES, MAX_LISTED
from support import commands
from support.cases import TESTS, capture
from support.commands import HOSTILE, chat, ndjson, serving_the_page

run = commands.run


@pytest.fixture(scope="module")
def port():
    with serving_the_page() as server:
        yield server.server_address[1]


def ask(port, path="/read", body=None, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=20)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as reply:
        return reply.status, reply.read(), reply.headers


def read(port, upload):
    return json.loads(ask(port, body=upload.encode() if isinstance(upload, str) else upload)[1])


def test_the_command_prints_an_address_on_loopback():
    with subprocess.Popen([sys.executable, "-m", "streamfold", "web", "--no-browser"], stdout=-1) as process:
        try:
            port = int(re.search(rb"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
            assert b"<textarea" in ask(port, "/")[1]
        finally:
            process.terminate()


def test_a_port_that_cannot_be_had_is_named(run, port):
    for number in (port, 70000):
        status, _, errors = run("web", "--no-browser", "--port", number)
        assert (status, f"port {number}" in errors) == (2, True)


def test_the_page_and_the_terminal_give_one_account(run, port):
    path = TESTS / "vectors/basics/chat-figures.ndjson"
    [response], report = read(port, path.read_bytes())["responses"], run("inspect", path)[1]
    assert response["summary"]["Output"] == "7 tokens in 0.676 s, 10.4 tokens/s"
    for label, value in response["summary"].items():
        assert re.search(rf"{label} +{re.escape(value)}", report)


def test_every_file_of_the_page_is_served_under_a_strict_policy(port):
    for name in ["", "sample.ndjson", *re.findall(r'(?:src|href)="(.*?)"', ask(port, "/")[1].decode())]:
        status, _, headers = ask(port, "/" + name)
        policy = headers["Content-Security-Policy"]
        assert (status, policy.startswith("default-src 'none';"), "unsafe" in policy) == (200, True, False)


@pytest.mark.parametrize("path", ["/../server.py", "/static/page.js", "/%2e%2e/server.py", "/read"])
def test_no_other_file_is_served(port, path):
    assert ask(port, path)[0] == 404


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:{}", 200),
        ("Host", "example.test:{}", 403),
        ("Host", "127.0.0.1.example.test:{}", 403),
        ("Host", "127.0.0.1", 403),
        ("Host", "", 403),
        ("Origin", "http://127.0.0.1:{}", 200),
        ("Origin", "http://127.0.0.1:{}0", 403),
        ("Origin", "https://127.0.0.1:{}", 403),
        ("Origin", "http://example.test", 403),
        ("Origin", "null", 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(port, header, value, status):
    headers = {header: value.format(port)}
    assert [ask(port, "/", **headers)[0], ask(port, body=chat(1), **headers)[0]] == [status, status]


@pytest.mark.parametrize(
    ("length", "status"), [(MAX_BYTES + 1, b"413"), (-1, b"411"), ("ten", b"411"), ("", b"411"), (10, b"400")]
)
def test_a_length_is_judged_before_any_body_is_read(port, length, status):
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        connection.sendall(
            f"POST /read HTTP/1.1\r\nHost: localhost:{port}\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(99).split()[1] == status


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "compressed"])
def test_the_limit_on_size(port, pack):
    upload = chat(1).encode().ljust(MAX_BYTES)
    assert read(port, pack(upload))["headline"] == "1 response: complete."
    status, message, _ = ask(port, body=pack(upload + b" "))
    assert (status, b"16 MiB" in message) == (413, True)


def test_compression_is_undone_only_once(port):
    [response] = read(port, gzip.compress(gzip.compress(b" " * 2 * MAX_BYTES)))["responses"]
    assert response["status"] == "malformed"


def test_all_responses_are_counted_and_the_first_and_the_failed_are_listed(port):
    document = read(port, "".join(chat(number, cut=number == 250) for number in range(300)))
    assert document["headline"].startswith("300 responses: 299 complete, 1 truncated.")
    assert [each["number"] for each in document["responses"]] == [*range(1, MAX_LISTED + 1), 251]
    assert (document["responses"][-1]["status"], "and 1 later failure" in document["headline"]) == ("truncated", True)


def test_the_next_message_grows_no_faster_than_the_upload(port):
    arguments = {"a": json.loads("[" * 200 + "1," * 2000 + "1" + "]" * 200)}
    message = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": arguments}}]}
    [response] = read(port, upload := ndjson({"model": "m", "message": message, "done": True}))["responses"]
    copied = response["sections"][-1]["exact"]
    assert (json.loads(copied), len(copied) < 2 * len(upload)) == (message, True)


def test_text_is_shown_with_escapes_and_copied_exactly(port):
    [response] = read(port, ndjson({"model": "m", "response": HOSTILE, "done": True}))["responses"]
    [text] = response["sections"]
    assert (text["exact"], text["shown"].isprintable()) == (HOSTILE, True)


def test_plain_records_name_the_command_for_them(port):
    document = read(port, capture("ollama-create-progress.ndjson"))
    assert (document["responses"], "streamfold check" in document["headline"]) == ([], True)
