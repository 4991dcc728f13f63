"""Prints each job's ratio to its fastest peer, as a Markdown table."""

from __future__ import annotations

import argparse
import os
import platform
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"  # read when polars is imported

import streamfold
import streamfold.reference
from benchmarks import chart, file_jobs, inputs, jobs
from benchmarks.timing import Job, measure

_PEERS = "fastsimdjson ssrjson orjson msgspec httpx-sse openai polars duckdb"


def _jobs(size: int, seed: int, recorded: Path | None) -> Iterator[tuple[str, float | None, Callable[[], Job]]]:
    """Each with the ratio that it must reach."""
    fold = partial(jobs.responses, size=size, seed=seed)
    yield "`iter_responses`, Ollama chat", 5, partial(fold, "ollama-chat")
    yield "`iter_responses`, Ollama generate", 5, partial(fold, "ollama-generate")
    yield "`iter_responses`, OpenAI chat", 8, partial(fold, "openai-chat")
    yield "`iter_responses`, OpenAI completions", None, partial(fold, "openai-completions")
    yield "`iter_responses`, OpenAI Responses", 5, partial(fold, "openai-responses")
    yield "`iter_responses`, Anthropic", 5, partial(fold, "anthropic")
    yield "`iter_responses`, Gemini", 2, partial(fold, "gemini")
    yield "`iter_responses`, 12 chunks each, Ollama", 2, partial(fold, "ollama-chat", mean_tokens=11)
    yield "`iter_responses`, 12 chunks each, OpenAI", 2, partial(fold, "openai-chat", mean_tokens=8)
    yield "`iter_responses`, logprobs on every chunk", 2, partial(jobs.logprobs, size, seed)
    yield "`iter_responses`, 16 interleaved", 2, partial(jobs.interleaved, size, seed)
    yield "`iter_responses`, a `curl -i` log", None, partial(jobs.with_heads, size, seed)
    if recorded:
        yield "`iter_responses`, real recordings", None, partial(jobs.recorded, recorded)
    for compression in ("gzip", "zstd"):
        yield f"`iter_responses`, {compression}", 0.7, partial(jobs.compressed, compression, size, seed)

    ollama, chat = (partial(jobs.log_of, name, size, seed) for name in ("ollama-chat", "openai-chat"))
    yield "`iter_ndjson`, an Ollama log", 1.5, lambda: jobs.values(ollama())
    yield "`list(iter_ndjson(…))`, an Ollama log", 1.5, lambda: jobs.values(ollama(), keep=list)
    for name, target, make in [
        ("a service's log", 1.3, inputs.service_record),
        ("no shared layout", 1, inputs.irregular_record),
        ("long non-ASCII strings", 1, inputs.korean_record),
        ("arrays of floats", 1, inputs.floats_record),
    ]:
        yield f"`iter_ndjson`, {name}", target, lambda make=make: jobs.values(inputs.ndjson(make, size, seed))
    yield "`iter_payloads`, OpenAI SSE", 2, lambda: jobs.values(chat(), "iter_payloads")
    yield "`iter_sse`", 10, partial(jobs.events, size, seed)

    yield "`stream`, one event a chunk", 3, partial(jobs.live, size, seed)
    yield "`stream`, one event a chunk, async", 3, partial(jobs.live_async, size, seed)
    yield "`stream`, against the SDK's accumulator", 100, partial(jobs.live, size // 10, seed, "openai")
    yield "`stream`, a 200 KB tool argument", None, partial(jobs.long_argument, 200_000, seed)
    yield "`collect`, 12 chunks, Ollama", 1, partial(jobs.one_short, "ollama-chat", size // 3, seed)
    yield "`collect`, 12 chunks, OpenAI", 1, partial(jobs.one_short, "openai-chat", size // 3, seed)

    large = size * 20 // 3
    yield "`scan` to polars, against polars' fold", 8, partial(file_jobs.against_polars, large, seed)
    yield "`scan` to polars, against DuckDB's counts", 2.5, partial(file_jobs.against_duckdb, large, seed)
    yield "`scan`, two threads, Ollama", 1.7, partial(file_jobs.two_threads, "ollama-chat", 0.0, large, seed)
    for name, label in (("ollama-chat", "Ollama"), ("openai-chat", "OpenAI")):
        yield f"`scan`, two threads, {label}, damaged", 1.7, partial(file_jobs.two_threads, name, 0.1, large, seed)
    yield "`scan`, two at once: the machine's limit", None, partial(file_jobs.two_scans, large, seed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose name holds one of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--megabytes", type=float, default=30, help="of each log in memory; files are larger")
    parser.add_argument("--recorded", type=Path, help="a folder of folders of real .sse recordings")
    parser.add_argument("--chart", help="draw the ratios to this file")
    parser.add_argument("--quick", action="store_true", help="leave out the reference engine")
    options = parser.parse_args()
    size, words, ratios = int(options.megabytes * 1e6), options.words or [""], []

    print(f"Python {platform.python_version()};", ", ".join(f"{peer} {version(peer)}" for peer in _PEERS.split()))
    print(
        "\n| Job | MB/s | Fastest peer | Its MB/s | Ratio | Target | Reference MB/s | `json` MB/s |\n"
        + "|---" * 8
        + "|"
    )
    for name, target, make in _jobs(size, options.seed, options.recorded):
        if any(word in name for word in words):
            result = measure(make(), streamfold, None if options.quick else streamfold.reference)
            times = result.seconds, result.peers[result.best_peer], result.reference_seconds, result.peers.get("json")
            ours, peer, reference, plain = (f"{result.size / time / 1e6:,.0f}" if time else "" for time in times)
            goal = "" if target is None else f"{target}{'' if result.ratio >= target else ', missed'}"
            cells = name, ours, result.best_peer, peer, f"**{result.ratio:.2f}**", goal, reference, plain
            print(f"| {' | '.join(cells)} |", flush=True)
            ratios.append((name, result.ratio, target))
    others = {
        "Start-up": file_jobs.start_up,
        "Peak memory": partial(file_jobs.peak_memory, size * 20 // 3, options.seed),
    }
    for title, figures in others.items():
        if any(word in title for word in words):
            print(f"\n| {title} | |\n|---|---|", *(f"| {name} | {figure} |" for name, figure in figures()), sep="\n")
    if options.chart:
        chart.draw(ratios, options.chart)


main()
