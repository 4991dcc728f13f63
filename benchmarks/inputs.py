"""Seeded logs, of responses and of plain records."""

import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from benchmarks.answers import answers, letters, tokens
from benchmarks.wire import Chunk, Writer, compact


class Written(NamedTuple):
    """One response, and the truth about it."""

    chunks: list[bytes]
    status: str
    text: str


def responses(writer: Writer, seed: int, mean_tokens: int = 300, cut_share: float = 0.0) -> Iterator[Written]:
    """Of those that are cut off, half stop at a record's end and half inside one."""
    rng = random.Random(seed)
    for answer in answers(rng, mean_tokens):
        chunks, status = list(writer(rng, answer)), "complete"
        # Some servers send nothing after the finish reason, so a cut among the last three need not show.
        if rng.random() < cut_share and len(chunks) > 5:
            kept = rng.randrange(2, len(chunks) - 3)
            torn = chunks[kept].data.rstrip()
            chunks = [*chunks[:kept], Chunk(torn[: rng.randrange(1, len(torn)) * rng.randrange(2)])]
            status = "truncated"
        yield Written([chunk.data for chunk in chunks], status, "".join(chunk.text for chunk in chunks))


def up_to(size: int, written: Iterable[Written]) -> list[Written]:
    taken = []
    for response in written:
        taken.append(response)
        if (size := size - sum(map(len, response.chunks))) <= 0:
            break
    return taken


def joined(written: Iterable[Written]) -> bytes:
    return b"".join(chunk for response in written for chunk in response.chunks)


def interleaved(written: Iterable[Written], width: int, seed: int) -> bytes:
    """`width` responses are open at a time. Each one's last two chunks go out together."""
    rng, out, open_now = random.Random(seed), [], list[list[bytes]]()

    def drain(down_to: int) -> None:
        while len(open_now) > down_to:
            index = rng.randrange(len(open_now))
            out.append(open_now[index].pop())
            if not open_now[index]:
                del open_now[index]

    for response in written:
        open_now.append([b"".join(response.chunks[-2:]), *reversed(response.chunks[:-2])])
        drain(width - 1)
    drain(0)
    return b"".join(out)


def ndjson(make: Callable[[random.Random], Any], size: int, seed: int) -> bytes:
    rng, out = random.Random(seed), bytearray()
    while len(out) < size:
        out += f"{compact(make(rng))}\n".encode()
    return bytes(out)


def service_record(rng: random.Random) -> dict[str, Any]:
    stamp = f"2026-10-05T09:{rng.randrange(60):02}:{rng.uniform(0, 59):06.3f}Z"
    head = {"time": stamp, "level": "info", "service": "checkout", "trace_id": f"{rng.getrandbits(64):016x}"}
    shape = rng.random()
    if shape < 0.6:
        method, status = rng.choice(("GET", "GET", "POST")), rng.choice((200, 200, 200, 201, 404))
        http = {"method": method, "path": f"/v1/orders/{rng.randrange(10**6)}", "status": status}
        return head | {"msg": "request served", "http": http, "ms": round(rng.expovariate(0.02), 2)}
    if shape < 0.9:
        table = rng.choice(("orders", "users", "items"))
        return head | {"msg": "query", "table": table, "rows": rng.randrange(500), "cached": rng.random() < 0.5}
    return head | {"level": "warn", "msg": "retrying", "attempt": rng.randint(1, 5), "tags": ["payments", "upstream"]}


def irregular_record(rng: random.Random, depth: int = 0) -> dict[str, Any]:
    makers: list[Callable[[], Any]] = [
        lambda: rng.randrange(10 ** rng.randint(1, 9)),
        lambda: letters(rng, rng.randint(1, 20)),
        lambda: "".join(tokens(rng, rng.randint(1, 8))),
        lambda: round(rng.uniform(-1000, 1000), rng.randint(1, 6)),
        lambda: rng.choice((True, False, None)),
        lambda: [rng.randrange(1000) for _ in range(rng.randrange(6))],
        lambda: irregular_record(rng, depth + 1) if depth < 2 else None,
    ]
    return {f"field_{key}": rng.choice(makers)() for key in rng.sample(range(200), rng.randint(1, 10 - 3 * depth))}


def korean_record(rng: random.Random) -> dict[str, Any]:
    return {"id": rng.randrange(10**6), "text": "".join(tokens(rng, rng.randint(100, 1000), korean=0.8))}


def floats_record(rng: random.Random) -> dict[str, Any]:
    return {"id": rng.randrange(10**6), "embedding": [round(rng.gauss(0, 0.05), 9) for _ in range(384)]}
