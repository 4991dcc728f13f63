"""The jobs that read a file, and the figures that take a process of their own."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars

import streamfold
from benchmarks import inputs, wire
from benchmarks.timing import Job, seconds_for

_FOLDER = tempfile.TemporaryDirectory()
_COLUMNS = ["text", "thinking", "completion_tokens"]
# The wrapper is small, because on Linux a child's peak starts from its parent's size.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def _file(name: str, size: int, seed: int, cut_share: float = 0.0) -> Path:
    path = Path(_FOLDER.name, f"{name}-{size}-{cut_share}.log")
    if not path.exists():
        written = inputs.up_to(size, inputs.responses(wire.WRITERS[name], seed, cut_share=cut_share))
        path.write_bytes(inputs.joined(written))
    return path


def against_polars(size: int, seed: int) -> Job:
    path = _file("ollama-chat", size, seed)
    message = polars.Struct({"content": polars.String, "thinking": polars.String})
    schema: Any = {"message": message, "done": polars.Boolean, "eval_count": polars.Int64}

    def fold() -> polars.DataFrame:
        number = polars.col("done").cum_sum().shift(fill_value=0)
        pieces = polars.scan_ndjson(path, schema=schema).unnest("message").group_by(number, maintain_order=True)
        texts = polars.col("content").str.join().alias("text"), polars.col("thinking").str.join()
        return pieces.agg(*texts, completion_tokens=polars.col("eval_count").last()).collect()

    def ours(engine: Any) -> polars.DataFrame:
        return polars.DataFrame(engine.scan(path, threads=1))

    return Job(size, ours, {"polars": fold}, lambda frame: frame.select(_COLUMNS).rows(), times_reference=False)


def against_duckdb(size: int, seed: int) -> Job:
    path, database = _file("ollama-chat", size, seed), duckdb.connect(config={"threads": 1})
    columns = "{done: 'BOOLEAN', eval_count: 'BIGINT'}"
    query = f"select eval_count as completion_tokens from read_ndjson('{path}', columns={columns}) where done"
    return Job(
        size,
        lambda engine: polars.DataFrame(engine.scan(path, threads=1)),
        {"DuckDB": lambda: database.sql(query).pl()},
        lambda frame: frame["completion_tokens"].to_list(),
        times_reference=False,
    )


def two_threads(name: str, cut_share: float, size: int, seed: int) -> Job:
    """Two scans on two threads each, one after the other, against two scans at once that share no work."""
    path = _file(name, size, seed, cut_share)

    def count(threads: int) -> int:
        return len(polars.DataFrame(streamfold.scan(path, threads=threads)))

    def at_once() -> list[int]:
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(count, (1, 1)))

    return Job(
        2 * size,
        lambda engine: [count(2), count(2)],
        {"two independent scans": at_once},
        times_reference=False,
        cores=2,
    )


def start_up() -> Iterator[tuple[str, str]]:
    service = str(Path(__file__).parent.parent / "examples" / "service.ndjson")
    example = str(Path(__file__).parent.parent / "examples" / "ollama-chat.ndjson")
    commands = {
        "Python alone": ["-c", "pass"],
        "`import streamfold`": ["-c", "import streamfold"],
        "`streamfold filter`": ["-m", "streamfold", "filter", "--where", "level = warn", service],
        "`streamfold check`": ["-m", "streamfold", "check", service],
        "`streamfold schema`": ["-m", "streamfold", "schema", service],
        "`streamfold convert --records`": ["-m", "streamfold", "convert", "--records", service, "-o", "-"],
        "`streamfold inspect --json`": ["-m", "streamfold", "inspect", "--json", example],
        "`streamfold inspect`": ["-m", "streamfold", "inspect", example],
    }
    for name, arguments in commands.items():
        run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        yield name, f"{min(seconds_for(run) for _ in range(15)) * 1000:.0f} ms"


def peak_memory(size: int, seed: int) -> Iterator[tuple[str, str]]:
    """On a log of `size` bytes, and on ten of them joined. It needs Unix."""
    small, large = _file("ollama-chat", size, seed), Path(_FOLDER.name, "large.log")
    with large.open("wb") as file:
        file.writelines(small.read_bytes() for _ in range(10))
    commands = {
        "`iter_responses`": ["-c", "import streamfold, sys\nfor r in streamfold.iter_responses(sys.argv[1]): r.text"]
    }
    commands["`stats`"] = ["-m", "streamfold", "stats"]
    for suffix in ("parquet", "jsonl", "csv"):
        commands[f"`convert` to {suffix}"] = ["-m", "streamfold", "convert", "-o", f"{_FOLDER.name}/out.{suffix}"]
    commands["`check`"] = ["-m", "streamfold", "check"]
    commands["`convert --records` to parquet"] = [*commands["`convert` to parquet"], "--records"]
    commands["`filter`"] = ["-m", "streamfold", "filter", "--where", "done = true"]
    commands["`filter --unwrap`"] = [*commands["`filter`"], "--unwrap"]
    commands["`schema`"] = ["-m", "streamfold", "schema"]
    for name, arguments in commands.items():
        figures = []
        for path in (small, large):
            run = partial(
                subprocess.check_output,
                [sys.executable, "-c", _PEAK, sys.executable, *arguments, path],
                stderr=subprocess.DEVNULL,
            )
            megabytes = max(int(run()) for _ in range(2)) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
            figures.append(f"{megabytes:.0f} MB in {seconds_for(run):.2f} s on {path.stat().st_size / 1e6:,.0f} MB")
        yield name, "; ".join(figures)
