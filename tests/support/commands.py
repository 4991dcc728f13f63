"""What the tests of the command line share."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from streamfold.cli import main
from streamfold.cli.web.server import Server

MIDNIGHT = datetime(2026, 10, 5, tzinfo=UTC)
HOSTILE = "\x1b[2J\x9b31m[bold red]x[/] :smile: \u202eevil\x07"


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs a command, and gives its exit status, its output and its errors."""
    monkeypatch.setenv("COLUMNS", "140")

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as wrong_call:
            status = wrong_call.code
        return status, *capsys.readouterr()

    return run


@contextmanager
def serving_the_page():
    with Server(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def ndjson(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def chat(number, minute=0, model="m", cut=False, reason="stop", **usage):
    """An OpenAI stream with the id `r<number>`, that many minutes after `MIDNIGHT`."""
    created = int((MIDNIGHT + timedelta(minutes=minute)).timestamp())
    head = {"id": f"r{number}", "object": "chat.completion.chunk", "created": created, "model": model}
    opening = {**head, "choices": [{"index": 0, "delta": {"role": "assistant", "content": f"answer {number}"}}]}
    closing = {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    closing["usage"] = {"prompt_tokens": 5, "completion_tokens": 2, **usage}
    events = [json.dumps(opening)] if cut else [json.dumps(opening), json.dumps(closing), "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events)
