"""One short answer, as a stream and in envelopes, and ways to read it."""

import json
import random
from datetime import UTC, datetime

from streamfold import Envelope
from support.agreement import chunked


def chat(text=None, finish=None, name="a", **delta):
    delta |= {"content": text} if text else {}
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return json.dumps({"id": name, "object": "chat.completion.chunk", "model": "m", "choices": choices}).encode()


START = b"data: %b\n\n" % chat("Low", role="assistant")
REST = b"data: %b\n\ndata: %b\n\n" % (chat(" tide."), chat(finish="stop"))
DONE = b"data: [DONE]\n\n"


def outcomes(sf, data):
    """One answer, however the input is cut, and whether it is read as a response or as a log."""
    sources = [data, [data[at : at + 1] for at in range(len(data))]]
    found = [sf.collect(source, check=False) for source in sources]
    found += [response for source in sources for response in sf.iter_responses(source)]
    assert len(found) == 4
    return {(response.status, response.text, response.error) for response in found}


KEYED = Envelope(body="chunk", key="rid", time="ts", status="status", error="error", keep=["user"])
NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)
MESSAGE = {"id": "msg", "type": "message", "role": "assistant", "content": [{"type": "text", "text": "Hi"}]}
MESSAGE |= {"stop_reason": "end_turn"}


def lines(*records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def read(sf, data, envelope=None):
    """The responses in the log's order, which do not depend on how it is cut."""
    found = list(sf.iter_responses(data, envelope=envelope))
    assert list(sf.iter_responses(chunked(data, random.Random(1)), envelope=envelope)) == found
    return sorted(found, key=lambda response: response.byte_offset or 0)


def kinds(response):
    return [problem.kind for problem in response.problems if problem.severity == "error"]


def answer(key, name="a"):
    chunks = [chat("Low", name=name, role="assistant"), chat(" tide.", name=name), chat(finish="stop", name=name)]
    return [{"rid": key, "chunk": json.loads(chunk)} for chunk in chunks]
