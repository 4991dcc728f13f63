"""Holds the two engines to each other on any bytes. The property tests and the fuzzer both use it."""

import json
from functools import partial

import streamfold
import streamfold.reference
from streamfold import StreamfoldError
from streamfold._io.decoding import refusal


def chunked(data, rng):
    """Mostly long chunks, so that layouts and runs are used, and some short ones."""
    chunks, at = [], 0
    while at < len(data):
        size = rng.randint(1, rng.choice((3, 200, 4000)))
        chunks.append(data[at : at + size])
        at += size
    return chunks


def described(error):
    return type(error), error.kind, error.line, error.byte_offset, str(error), error.response


def records(engine, reader, source, **limits):
    """The values and the errors, in order. `repr` tells 1 from 1.0 and lets NaN equal itself."""
    seen = []
    for value in getattr(engine, reader)(source, on_error=lambda error: seen.append(described(error)), **limits):
        seen.append(repr(value))
    return seen


def _streamed(engine, source, **options):
    stream, seen = engine.stream(source, **options), []
    try:
        seen.extend(stream)
    except StreamfoldError as error:
        seen.append(described(error))
    return seen, stream.response


def _assembled(engine, chunks, deltas, **limits):
    assembler = engine.Assembler(deltas=deltas, **limits)
    seen = [delta for chunk in chunks for delta in assembler.feed(chunk)]
    return seen + assembler.close(), assembler.response


def assert_records_agree(data, rng):
    """Returns the names of the readers that gave a value."""
    limits, fruitful = {"max_record_bytes": rng.randint(1, 400)} if rng.random() < 0.2 else {}, set()
    for reader in ("iter_ndjson", "iter_sse", "iter_payloads"):
        expected = records(streamfold.reference, reader, data, **limits)
        assert records(streamfold, reader, data, **limits) == expected
        assert records(streamfold, reader, chunked(data, rng), **limits) == expected
        assert records(streamfold.reference, reader, chunked(data, rng), **limits) == expected
        fruitful |= {reader for item in expected if isinstance(item, str)}
    return fruitful


def _built(response):
    """What is built from it, as JSON text. Nothing but a `StreamfoldError` may come of any response."""
    results = [True] * len(response.tool_calls)
    seen = []
    for build in (
        response.to_body,
        partial(response.to_messages, results=results),
        partial(response.to_messages, partial=True),
    ):
        try:
            seen.append(json.dumps(build()))
        except StreamfoldError as error:
            seen.append(error.kind)
    return seen


def _fields(responses):
    return [(response.to_dict(), _built(response), response) for response in responses]


def assert_responses_agree(data, rng):
    """Returns the names of the readers that gave something."""
    limits = {}
    if rng.random() < 0.15:
        limits = rng.choice([{"max_record_bytes": rng.randint(1, 600)}, {"max_response_bytes": rng.randint(1, 4000)}])
    log = list(streamfold.reference.iter_responses(data, **limits))
    for engine, source in [
        (streamfold, data),
        (streamfold, chunked(data, rng)),
        (streamfold.reference, chunked(data, rng)),
    ]:
        assert _fields(engine.iter_responses(source, **limits)) == _fields(log)
    for response in log:
        json.dumps(response.to_dict(), allow_nan=False)
        assert (response.status == "complete") == all(problem.severity != "error" for problem in response.problems)

    check, deltas = rng.random() < 0.5, rng.random() < 0.5
    assert _streamed(streamfold, data, check=check, **limits) == _streamed(
        streamfold.reference, data, check=check, **limits
    )
    streamed = _streamed(streamfold.reference, [data], check=check, **limits)
    assert _streamed(streamfold, chunked(data, rng), check=check, **limits) == streamed
    expected = _assembled(streamfold.reference, [data], deltas, **limits)
    found = _assembled(streamfold, chunked(data, rng), deltas, **limits)
    # `feed` names an archive or a cassette only if the first chunk shows it.
    assert found[1].status != "complete" if refusal(data) else found == expected
    results = {"iter_responses": log, "stream": streamed[0][1:], "Assembler": found[0]}
    return {reader for reader, result in results.items() if result}
