"""Prints each job's ratio to its fastest peer, as a Markdown table."""

import argparse
import os
import platform
from functools import partial
from importlib.metadata import version
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"  # read when polars is imported

import streamfold
import streamfold.reference
from benchmarks import chart, file_jobs, generated, real, records, sdks, wrapped
from benchmarks.timing import measure

_PEERS = "fastsimdjson ssrjson orjson msgspec jiter httpx-sse openai polars duckdb pyarrow chdb"
_SECTIONS = {
    "Real responses": real,
    "Generated streams and logs": generated,
    "Plain NDJSON": records,
    "Wrapped logs": wrapped,
    "Behind an SDK": sdks,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose name holds one of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--megabytes", type=float, default=30, help="of each log in memory; files are larger")
    parser.add_argument("--real", type=Path, help="the folder of real inputs that docs/performance.md describes")
    parser.add_argument("--chart", help="draw the ratios to this file")
    parser.add_argument("--reference", action="store_true", help="time the reference engine too")
    options = parser.parse_args()
    size, words, ratios = int(options.megabytes * 1e6), options.words or [""], []

    print(f"Python {platform.python_version()};", ", ".join(f"{peer} {version(peer)}" for peer in _PEERS.split()))
    headings = ["MB/s", "Fastest peer", "Its MB/s", "Ratio", *["Reference MB/s"] * options.reference]
    for title, module in _SECTIONS.items():
        chosen = [job for job in module.jobs(size, options.seed, options.real) if any(word in job[0] for word in words)]
        if chosen:
            print(f"\n| {title} | {' | '.join(headings)} |\n" + "|---" * (len(headings) + 1) + "|")
        for name, make in chosen:
            result = measure(make(), streamfold, streamfold.reference if options.reference else None)
            times = result.seconds, result.peers[result.best_peer], result.reference_seconds
            ours, peer, reference = (_speed(result.size, seconds) for seconds in times)
            cells = name, ours, result.best_peer, peer, f"**{result.ratio:.2f}**", *[reference] * options.reference
            print(f"| {' | '.join(cells)} |", flush=True)
            ratios.append((name, result.ratio))
    others = {
        "Start-up": file_jobs.start_up,
        "Peak memory": partial(file_jobs.peak_memory, size * 20 // 3, options.seed),
    }
    for title, figures in others.items():
        if any(word in title for word in words):
            print(f"\n| {title} | |\n|---|---|", *(f"| {name} | {figure} |" for name, figure in figures()), sep="\n")
    if options.chart:
        chart.draw(ratios, options.chart)


def _speed(size: int, seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{speed:,.0f}" if (speed := size / seconds / 1e6) >= 10 else f"{speed:.2g}"


main()
