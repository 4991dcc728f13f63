"""Prints the ratio to the fastest peer for each job and input, and then each job's mean and worst, as Markdown."""

import argparse
import gc
import os
import platform
from collections import defaultdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

# Each is read when its library is imported. Few laptops have AVX-512, so it is left unused where that can be asked.
os.environ["POLARS_MAX_THREADS"] = "1"
if platform.machine() in ("x86_64", "AMD64"):
    os.environ |= {"SIMDJSON_FORCE_IMPLEMENTATION": "haswell", "ARROW_USER_SIMD_LEVEL": "AVX2"}

import streamfold
import streamfold.reference
from benchmarks import chart, file_jobs, generated, real, records, sdks, wrapped
from benchmarks.timing import Result, measure, use_cores

_PEERS = "fastsimdjson ssrjson orjson msgspec jiter httpx-sse openai polars duckdb pyarrow chdb"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose name holds one of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--megabytes", type=float, default=30, help="of each log in memory; some files are larger")
    parser.add_argument("--real", type=Path, help="the folder of real inputs that docs/performance.md describes")
    parser.add_argument("--chart", help="draw the ratios to this file")
    parser.add_argument("--reference", action="store_true", help="time the reference engine too")
    options = parser.parse_args()
    size, words, by_job = int(options.megabytes * 1e6), options.words or [""], defaultdict[str, dict[str, Result]](dict)

    # What the peers' imports have left would make each collection slow.
    gc.freeze()
    print(f"Python {platform.python_version()};", ", ".join(f"{peer} {version(peer)}" for peer in _PEERS.split()))
    _heading("Job and input", "MB/s", "Fastest peer", "Its MB/s", "Ratio", *["Reference MB/s"] * options.reference)
    for module in (records, real, generated, wrapped, sdks):
        for name, make in module.jobs(size, options.seed, options.real):
            if any(word in name for word in words):
                result = measure(make(), streamfold, streamfold.reference if options.reference else None)
                if result is None:
                    _row(name, "", "none can do it", "", "")
                    continue
                times = result.seconds, result.peers[result.best_peer], result.reference_seconds
                ours, peer, reference = (_speed(result.size, seconds) for seconds in times)
                _row(name, ours, result.best_peer, peer, f"{result.ratio:.2f}", *[reference] * options.reference)
                job, _, source = name.partition(": ")
                by_job[job][source] = result
    _heading("Job", "Inputs", "MB/s", "Mean", "Worst", "Worst on", "Its fastest peer")
    for job, results in by_job.items():
        source, worst = min(results.items(), key=lambda named: named[1].ratio)
        speed = _speed(1, geometric_mean(result.seconds / result.size for result in results.values()))
        mean = geometric_mean(result.ratio for result in results.values())
        _row(job, str(len(results)), speed, f"**{mean:.2f}**", f"{worst.ratio:.2f}", source, worst.best_peer)
    use_cores(None)
    others = {
        "Added by a transport": partial(sdks.transport_cost, size // 3, options.seed),
        "Start-up": file_jobs.start_up,
        "Peak memory": partial(file_jobs.peak_memory, size * 10 // 3, options.seed),
    }
    for title, figures in others.items():
        if any(word in title for word in words):
            _heading(title, "")
            for figure in figures():
                _row(*figure)
    if options.chart:
        chart.draw(
            {job: [result.ratio for result in results.values()] for job, results in by_job.items()}, options.chart
        )


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _heading(*cells: str) -> None:
    print()
    _row(*cells)
    print("|---" * len(cells) + "|")


def _speed(size: int, seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{speed:,.0f}" if (speed := size / seconds / 1e6) >= 10 else f"{speed:.2g}"


if __name__ == "__main__":
    main()
