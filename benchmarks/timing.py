"""Times contenders in turns, after checking that they agree."""

import gc
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

Contender = Callable[[], Any]
_ROUNDS = 7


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


def measure(job: Job, engine: Any, reference: Any | None) -> Result:
    expected = job.answer(job.ours(engine))
    for name, peer in job.peers.items():
        if job.answer(peer()) != expected:
            raise SystemExit(f"{name} gives another answer than streamfold")
    del expected
    contenders = {"": lambda: job.ours(engine), **job.peers}
    best = dict.fromkeys(contenders, float("inf"))
    for round_number in range(_ROUNDS):
        fastest_peer = min(best[name] for name in job.peers)
        for name, contender in contenders.items():
            if round_number < 2 or not name or best[name] < 1.5 * fastest_peer:
                best[name] = min(best[name], seconds_for(contender))
    slow = seconds_for(lambda: job.ours(reference)) if reference and job.times_reference else None
    peers = {name: best[name] * job.peer_sample for name in job.peers}
    return Result(job.size, best[""], peers, slow)
