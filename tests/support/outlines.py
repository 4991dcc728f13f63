"""All that the readers of responses make of an input, as flat JSON, for the vectors in `vectors/conditions`."""

from contextlib import suppress

from streamfold import Envelope

_FIELDS = (
    *("status", "text", "thinking", "refusal", "error", "error_code", "format", "id", "model", "http_status", "line"),
    *("record_count", "finish_reason", "raw_finish_reason", "key", "meta", "started_at", "usage", "timings", "choices"),
)


def _outline(reader, responses):
    facts = [response.to_dict() for response in responses]
    outline = {name: [each[name] for each in facts] for name in _FIELDS}
    outline["problems"] = [[f"{each.kind} {each.line}" for each in response.problems] for response in responses]
    outline["messages"] = [[each.message for each in response.problems] for response in responses]
    outline["calls"] = [[list(map(str, call)) for call in response._state.calls] for response in responses]
    outline["body"] = [_body_of(response) for response in responses]
    return {f"{reader}.{name}": values for name, values in outline.items()}


def _body_of(response):
    with suppress(Exception):
        return repr(response.to_body())


def _log(sf, data, limits, envelope):
    """Line by line, so that it shows how soon each response comes."""
    log = sf.LogAssembler(envelope=envelope and Envelope(**envelope), **limits)
    batches = [*map(log.feed, data.splitlines(keepends=True)), log.close()]
    ends = [number for number, batch in enumerate(batches) for _ in batch]
    return _outline("log", [response for batch in batches for response in batch]) | {"log.ends": ends}


def _collected(sf, data, limits, envelope):
    return _outline("collected", [sf.collect(data, check=False, **limits)])


def _live(sf, data, limits, envelope):
    lines, deltas = iter(data.splitlines(keepends=True)), []
    stream = sf.stream(lines, **limits)
    with suppress(sf.StreamfoldError):
        deltas.extend([each.kind, each.text, each.index, each.name, each.call is not None] for each in stream)
    return _outline("live", [stream.response]) | {"live.deltas": deltas, "live.unread": len(list(lines))}


def _assembled(sf, data, limits, envelope):
    assembler = sf.Assembler(**limits)
    counts = [len(assembler.feed(line)) for line in data.splitlines(keepends=True)]
    outline = _outline("assembled", [assembler.response]) | {"assembled.done": assembler.done}
    return outline | {"assembled.deltas": [*counts, len(assembler.close())]}


READERS = {"log": _log, "collected": _collected, "live": _live, "assembled": _assembled}


def outline_of(sf, reader, data, case):
    return READERS[reader](sf, data, case.get("limits", {}), case.get("envelope"))
