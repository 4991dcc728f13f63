"""The peers' fastest ways from a log's bytes to its records. None of them checks the framing."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import fastsimdjson
import msgspec
import orjson
import ssrjson

Parser = Callable[[bytes], Iterable[Any]]
_BLOCK_BYTES = 64 * 1024


def _blocks(data: bytes) -> Iterator[bytes]:
    """Whole lines, few enough to stay in the CPU's cache: every peer is faster so."""
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        yield data[start:end]
        start = end


def _lines(block: bytes) -> list[bytes]:
    if block.startswith(b"{"):
        return block.rstrip().split(b"\n")
    return [line[6:] for line in block.split(b"\n") if line[:7] == b"data: {"]


def _as_ndjson(block: bytes) -> bytes:
    if block.startswith(b"{"):
        return block
    if block.startswith(b"event:") or b"\nevent:" in block:
        return b"\n".join(_lines(block))
    return b"\n".join((b"\n" + block).split(b"\ndata: ")).replace(b"\n[DONE]", b"")


def each(loads: Callable[[bytes], Any]) -> Parser:
    return lambda data: map(loads, chain.from_iterable(map(_lines, _blocks(data))))


def many(loads_many: Callable[[bytes], Iterable[Any]]) -> Parser:
    def parse(data: bytes) -> Iterable[Any]:
        return chain.from_iterable(map(loads_many, map(_as_ndjson, _blocks(data))))

    return parse


def _whole_or_blocks(loads_many: Callable[[bytes], Iterable[Any]]) -> Parser:
    return lambda data: loads_many(data) if data.startswith(b"{") else many(loads_many)(data)


VALUES: dict[str, Parser] = {
    "json": each(json.loads),
    "orjson": each(orjson.loads),
    "ssrjson": each(ssrjson.loads),
    "msgspec": each(msgspec.json.Decoder().decode),
    "msgspec (decode_lines)": many(msgspec.json.Decoder().decode_lines),
    "fastsimdjson": each(fastsimdjson.loads),
    "fastsimdjson (loads_many)": _whole_or_blocks(fastsimdjson.loads_many),
}
MAPPINGS = VALUES | {"fastsimdjson (parse_many)": _whole_or_blocks(fastsimdjson.parse_many)}
