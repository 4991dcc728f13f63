"""Inputs that are built to exhaust memory or time. Run as a script, it reads one under a cap on both.

python tests/support/hostile.py streamfold many_bad_lines 1000000
"""

import gzip
import json
import sys
from collections import Counter
from importlib import import_module
from itertools import chain, repeat
from pathlib import Path

from streamfold import StreamfoldError

MEMORY_BYTES = 700 * 2**20
CPU_SECONDS = 60
DONE = b'data: {"id":"a","choices":[{"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'


def chat(choice, name=b"a"):
    return b'data: {"id":"%b","object":"chat.completion.chunk","choices":[%b]}\n\n' % (name, choice)


def call(arguments, index=0):
    piece = {"index": index, "function": {"name": "f", "arguments": arguments}}
    return chat(json.dumps({"delta": {"tool_calls": [piece]}}).encode())


def refusal(read, *arguments, **options):
    try:
        for _ in read(*arguments, **options):
            pass
    except StreamfoldError as error:
        return error.kind
    return None


def endless_line(sf, _):
    return {refusal(read, chain([b'{"a":"'], repeat(b"x" * 65536))) for read in (sf.iter_ndjson, sf.stream)}


def endless_event(sf, _):
    lines = (b"data: " + b"1," * 500 + b"\n") * 64
    return {
        refusal(read, chain([b'data: {"a":[\n'], repeat(lines))) for read in (sf.iter_sse, sf.iter_payloads, sf.stream)
    }


def endless_document(sf, _):
    return refusal(sf.stream, chain([b'{\n "a": [\n'], repeat(b'  "%b",\n' % (b"x" * 999) * 64)))


def endless_response(sf, _):
    return refusal(sf.stream, repeat(chat(b'{"delta":{"content":"%b"}}' % (b"x" * 9999))), max_response_bytes=10**7)


def open_brackets(sf, _):
    return {refusal(read, b'{"a":' + b"[" * 100_000 + b"\n") for read in (sf.iter_ndjson, sf.stream)}


def huge_integer(sf, _):
    return {refusal(read, b'{"a":%b}\n' % (b"9" * 10**6)) for read in (sf.iter_ndjson, sf.stream)}


def huge_indexes(sf, _):
    tool = sf.collect(call("{}", 2**62) + DONE)
    choice = sf.collect(chat(b'{"index":4000000000000,"delta":{"content":"x"},"finish_reason":"stop"}'))
    return len(tool.tool_calls), len(choice.choices)


def many_choices(sf, count):
    return refusal(sf.stream, (chat(b'{"index":%d,"delta":{"content":"x"}}' % index) for index in range(count)))


def many_calls(sf, count):
    return len(sf.collect(chain((call("{}", index) for index in range(count // 5)), [DONE])).tool_calls) == count // 5


def many_open_responses(sf, count):
    log = (chat(b'{"delta":{"role":"assistant","content":"x"}}', b"%d" % name) for name in range(count))
    return Counter(response.status for response in sf.iter_responses(log)) == {"truncated": count}


def many_bad_lines(sf, count):
    lines, errors = [b'{"a":oops}\n' * 1000] * (count // 1000), Counter()
    refusal(sf.iter_ndjson, lines, on_error=lambda error: errors.update([error.kind]))
    (response,) = sf.iter_responses(lines)
    return errors == {"invalid_json": count}, response.status, len(response.problems) < 30


def decompression_bomb(sf, _):
    bomb = gzip.compress(b'{"a":"') + gzip.compress(b"x" * 2**24) * 1000
    return {refusal(read, bomb) for read in (sf.iter_ndjson, sf.stream)}


def long_line_in_small_chunks(sf, _):
    def chunks(start, end):
        return chain([start], repeat(b"x" * 1024, 32 * 1024), [end])

    (value,), (event,) = sf.iter_ndjson(chunks(b'"', b'"\n')), sf.iter_sse(chunks(b"data: ", b"\n\n"))
    return {len(value), len(event.data), len(sf.collect(chunks(b'{"response":"', b'","done":true}')).text)}


def long_arguments_in_small_deltas(sf, count):
    shapes = [{"text": "x" * count}, {"rows": [{"a": 1}] * (count // 10)}]
    for shape, text in zip(shapes, map(json.dumps, shapes), strict=True):
        stream = sf.stream(chain((call(text[at : at + 4]) for at in range(0, len(text), 4)), [DONE]))
        if "".join(delta.text for delta in stream) != text or stream.response.tool_calls[0].arguments != shape:
            return False
    return True


def events(*groups):
    return (b"data: %b\n\n" % json.dumps(record).encode() for record in chain(*groups))


def everything_of(sf, chunks):
    """Streams the chunks and builds all that can be built. Gives the response's status, and how many calls it has."""
    stream = sf.stream(chunks, check=False)
    finished = sum(delta.call is not None for delta in stream)
    response = stream.response
    if response.status == "complete":
        response.to_messages(results=[""] * len(response.tool_calls))
        response.to_body()
    response.to_messages(partial=True)
    response.to_dict()
    return response.status, len(response.tool_calls), finished


def piece(index, call_id, arguments, name="f"):
    function = {"name": name, "arguments": arguments}
    return {"id": "a", "choices": [{"delta": {"tool_calls": [{"index": index, "id": call_id, "function": function}]}}]}


def many_copies_of_a_call(sf, count):
    return everything_of(sf, chain(events(piece(index, "c", '{"a":1}') for index in range(count // 2)), [DONE]))


def many_calls_with_one_id(sf, count):
    calls = (piece(index, "c", f'{{"a":{index}}}') for index in range(count // 4))
    return everything_of(sf, chain(events(calls), [DONE])) == ("complete", count // 4, count // 4)


def a_long_copy_in_small_deltas(sf, count):
    text = json.dumps({"a": "x" * count * 4})
    copy = (piece(1, "c", text[at : at + 4]) for at in range(0, len(text), 4))
    return everything_of(sf, chain(events([piece(0, "c", text)], copy), [DONE]))


def a_long_name_in_small_pieces(sf, count):
    name = (piece(0, "c", "", name=f"{number:08}") for number in range(count // 2))
    return len(sf.collect(chain(events(name), [DONE])).tool_calls[0].name) == count // 2 * 8


def the_first_and_the_last_call_in_turn(sf, count):
    calls = count // 8
    turns = (piece(index, None, " ", name=None) for _ in range(calls) for index in (0, calls - 1))
    chunks = events((piece(index, f"c{index}", "{") for index in range(calls)), turns)
    return everything_of(sf, chunks) == ("truncated", calls, 0)


def claude(blocks):
    """The events of a whole stream, from each block and its deltas."""
    yield {"type": "message_start", "message": {"id": "a"}}
    for index, (block, *deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    yield {"type": "message_stop"}


def many_withdrawals(sf, count):
    blocks = (
        [{"type": kind, "id": f"c{n}", "name": "f"}] for n in range(count // 8) for kind in ("tool_use", "fallback")
    )
    return everything_of(sf, events(claude(blocks)))[:2]


def one_text_between_many_blocks(sf, count):
    blocks = repeat([{"type": "redacted_thinking"}, {"type": "text_delta", "text": "x" * 500}], count // 4)
    return everything_of(sf, events(claude(blocks)))


def many_final_lists(sf, count):
    calls = count // 8
    listed = {"tool_calls": [{"id": "c0", "function": {"name": "f", "arguments": "{}"}}]}
    lists = repeat({"id": "a", "choices": [{"message": listed, "finish_reason": "tool_calls"}]}, calls)
    return everything_of(sf, chain(events((piece(n, f"c{n}", "{}") for n in range(calls)), lists), [DONE]))[:2]


def many_calls_that_the_server_answers(sf, count):
    kinds, numbers = ("shell_call", "function_call", "shell_call_output"), range(count // 8)
    items = ({"type": kind, "call_id": f"{kind[0]}{n}", "name": "f"} for kind in kinds for n in numbers)
    done = ({"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items))
    chunks = events([{"type": "response.created"}], done, [{"type": "response.completed"}])
    return everything_of(sf, chunks) == ("complete", len(numbers), len(numbers))


def many_kept_records(sf, count):
    def record(number):
        delta = {"role": "assistant", "content": "x", "annotations": [{"n": number}]}
        return {"id": "a", "choices": [{"delta": delta}], "citations": [number], "extras": {f"k{number}": 1}}

    body = sf.collect(chain(events(map(record, range(count // 4))), [DONE])).to_body()
    return {len(body["citations"]), len(body["extras"]), len(body["choices"][0]["message"]["annotations"])} == {
        count // 4
    }


def deepest_values(sf, _):
    """Twice in each place where values are merged, as deep as a record may be."""
    deep = None
    for _ in range(505):
        deep = {"a_b": deep, "n": 1}
    choice = {"delta": {"role": "assistant", "content": "x", "extra": deep}, "logprobs": deep, "extra": deep}
    candidate = {"content": {"parts": [{"inlineData": deep}]}, "groundingMetadata": deep, "logprobsResult": deep}
    streams = [
        chain(events([{"id": "a", "choices": [choice], "extra": deep}] * 2), [DONE]),
        events({"candidates": [candidate | end], "responseId": "a"} for end in ({}, {"finishReason": "STOP"})),
        events(claude([[{"type": "tool_use", "id": "c", "name": "f", "input": deep}]])),
    ]
    return {everything_of(sf, chunks)[0] for chunks in streams}


EXPECTED = {
    endless_line: {"record_too_large"},
    endless_event: {"record_too_large"},
    endless_document: "record_too_large",
    endless_response: "response_too_large",
    open_brackets: {"too_deep"},
    huge_integer: {"integer_too_long"},
    huge_indexes: (1, 1),
    many_choices: "too_many_choices",
    many_calls: True,
    many_open_responses: True,
    many_bad_lines: (True, "malformed", True),
    decompression_bomb: {"record_too_large"},
    long_line_in_small_chunks: {2**25},
    long_arguments_in_small_deltas: True,
    many_copies_of_a_call: ("complete", 1, 1),
    many_calls_with_one_id: True,
    a_long_copy_in_small_deltas: ("complete", 1, 1),
    a_long_name_in_small_pieces: True,
    the_first_and_the_last_call_in_turn: True,
    many_withdrawals: ("complete", 0),
    one_text_between_many_blocks: ("complete", 0, 0),
    many_final_lists: ("complete", 1),
    many_calls_that_the_server_answers: True,
    many_kept_records: True,
    deepest_values: {"complete"},
}

if __name__ == "__main__":
    import resource

    # On top of what is there: free-threaded Python reserves a gigabyte as it starts.
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    engine, name, size = sys.argv[1:]
    print(repr(globals()[name](import_module(engine), int(size))))
