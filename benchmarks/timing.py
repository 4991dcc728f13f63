"""Times contenders in turns, after checking that they agree."""

import contextlib
import gc
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

Contender = Callable[[], Any]
_CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
_ROUNDS = 7
_MAX_SECONDS = 1.5
"""A contender that has taken this long in all gets no further round, but on two cores, whose times vary more."""
_HOPELESS = 3
"""A peer that took so many times as long as another, for the check of its answer, is not timed."""


@dataclass
class Job:
    size: int
    """Bytes of input."""
    ours: Callable[[Any], Any]
    """Takes the engine's module."""
    peers: dict[str, Contender]
    answer: Callable[[Any], Any] = list
    """What must be equal in every contender's result."""
    times_reference: bool = True
    peer_sample: int = 1
    """The peers do only one part in so many of the work."""
    peers_may_fail: bool = False
    """A query engine that refuses a file, or gives another count of its rows, is left out."""
    cores: int = 1


class Result(NamedTuple):
    size: int
    seconds: float
    peers: dict[str, float]
    reference_seconds: float | None

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.best_peer] / self.seconds


def seconds_for(contender: Contender) -> float:
    """An iterator is run to its end, and its items are dropped as they come. The collector stays on."""
    gc.collect()
    start = time.perf_counter()
    result = contender()
    if isinstance(result, Iterable) and not hasattr(result, "__len__"):
        deque(result, maxlen=0)
    return time.perf_counter() - start


def use_cores(count: int | None) -> None:
    """On Linux. polars and fastsimdjson take a second thread even when they are given one, or not asked."""
    for thread in os.listdir("/proc/self/task") if _CORES else ():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), _CORES[:count])


def measure(job: Job, engine: Any, reference: Any | None) -> Result | None:
    """`None` if no peer can do the job."""
    use_cores(job.cores)
    # Writing a new input back to the disk would take a part of a core.
    os.sync()
    expected, peers = job.answer(job.ours(engine)), {}
    first_seconds: dict[str, float] = {}
    for name, peer in job.peers.items():
        start = time.perf_counter()
        try:
            agrees = job.answer(peer()) == expected
        except Exception:
            if not job.peers_may_fail:
                raise
            agrees = False
        if agrees:
            peers[name], first_seconds[name] = peer, time.perf_counter() - start
        elif not job.peers_may_fail:
            raise SystemExit(f"{name} gives another answer than streamfold")
    if not peers:
        return None
    del expected
    peers = {
        name: peer for name, peer in peers.items() if first_seconds[name] < _HOPELESS * min(first_seconds.values())
    }
    contenders = {"": lambda: job.ours(engine), **peers}
    best = dict.fromkeys(contenders, float("inf"))
    for round_number in range(_ROUNDS):
        fastest_peer = min(best[name] for name in peers)
        for name, contender in contenders.items():
            is_slow = job.cores == 1 and round_number * best[name] > _MAX_SECONDS
            if not round_number or not (is_slow or (name and best[name] > 1.5 * fastest_peer)):
                best[name] = min(best[name], seconds_for(contender))
    slow = seconds_for(lambda: job.ours(reference)) if reference and job.times_reference else None
    return Result(job.size, best[""], {name: best[name] * job.peer_sample for name in peers}, slow)
