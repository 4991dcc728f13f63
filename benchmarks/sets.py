"""The files of plain NDJSON that are timed, each with its typed columns and its filter."""

import json
import lzma
import random
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import inputs

FOLDER = Path((_KEPT := tempfile.TemporaryDirectory()).name)

type Keys = tuple[str, ...]


class RecordSet(NamedTuple):
    name: str
    load: Callable[[], bytes]
    columns: dict[Keys, str]
    where: tuple[Keys, str, Any] | None
    size: int

    def data(self, times: float = 1) -> bytes:
        """Repeated, or cut at a line's end, to about that many times its size."""
        once, size = _loaded(self.load), int(self.size * times)
        return once * (size // len(once)) or once[: once.index(b"\n", size) + 1]

    def path(self, times: float = 1) -> Path:
        return saved(self.data(times))


@lru_cache(maxsize=16)
def _loaded(load: Callable[[], bytes]) -> bytes:
    return load().removesuffix(b"\n") + b"\n"


def saved(data: bytes, name: str = "input.ndjson") -> Path:
    (FOLDER / name).write_bytes(data)
    return FOLDER / name


def _two_kinds_record(rng: random.Random) -> dict[str, Any]:
    """Requests and errors in no order, with keys at several depths and values of many lengths."""
    stamp = f"2026-10-05T09:{rng.randrange(60):02}:{rng.uniform(0, 59):09.6f}Z"
    head = {"ts": stamp, "level": rng.choice(("info", "info", "warn")), "host": f"web-{rng.randrange(12)}"}
    if rng.random() < 0.7:
        path = "/" + "/".join(inputs.letters(rng, rng.randint(3, 9)) for _ in range(rng.randint(1, 3)))
        http = {"method": rng.choice(("GET", "POST")), "path": path, "status": rng.choice((200, 200, 304, 500))}
        user = rng.choice((None, rng.randrange(999)))
        return head | {"http": http, "ms": round(rng.expovariate(0.02), 3), "user": user}
    tags = [inputs.letters(rng, 5) for _ in range(rng.randrange(4))]
    message = f'job "{inputs.letters(rng, 8)}" failed\nretrying'
    return head | {"msg": message, "attempt": rng.randint(1, 5), "tags": tags}


def generated(size: int, seed: int) -> RecordSet:
    columns: dict[Keys, str] = {("ts",): "string", ("http", "status"): "int", ("ms",): "float"}
    where = ("http", "status"), ">=", 500
    return RecordSet("a generated log", lambda: inputs.ndjson(_two_kinds_record, size, seed), columns, where, size)


def record_sets(size: int, seed: int, outside: Path | None) -> list[RecordSet]:
    """The real ones that `jobs.json` lists, or else one that is generated."""
    if not outside:
        return [generated(size, seed)]
    sets = []
    for name, job in json.loads((outside / "ndjson/jobs.json").read_text()).items():
        columns = {tuple(path.split(".")): kind for path, kind in job["fields"].items()}
        where = (tuple(job["where"][0].split(".")), *job["where"][1:]) if "where" in job else None
        packed = outside / "ndjson" / f"{name}.ndjson.xz"
        sets.append(RecordSet(name, lambda packed=packed: lzma.decompress(packed.read_bytes()), columns, where, size))
    return sets
