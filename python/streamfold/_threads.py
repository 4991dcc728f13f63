"""Runs short jobs ahead of their consumer.

Each job has a thread of its own, and there is no pool. So a consumer that stops pulling, or is interrupted,
leaves no thread behind, and a fork inherits no lock.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads!r}")
    return threads


def _start(job: Callable[[], T], turn: threading.Semaphore) -> Future[T]:
    def run() -> None:
        with turn:
            try:
                if future.set_running_or_notify_cancel():
                    future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

    future: Future[T] = Future()
    threading.Thread(target=run, name="streamfold", daemon=True).start()
    return future


def _result(future: Future[T]) -> T:
    # polars sets a handler for Ctrl-C that makes the system resume a wait, so none may be long.
    while not future.done():
        wait([future], 0.1)
    return future.result()


def ahead(jobs: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """The jobs' results, in order."""
    turn, started = threading.Semaphore(threads), deque[Future[T]]()
    try:
        for job in jobs:
            started.append(_start(job, turn))
            if len(started) > 2 * threads:
                yield _result(started.popleft())
        while started:
            yield _result(started.popleft())
    finally:
        for future in started:
            future.cancel()


def merged(lanes: Iterable[Iterator[T]]) -> Iterator[T]:
    """The items of all the lanes, none of which may be `None`. Each lane works on its next item meanwhile."""

    def step(lane: Iterator[T]) -> tuple[Iterator[T], Future[T | None]]:
        return lane, _start(lambda: next(lane, None), threading.Semaphore())

    started = deque(map(step, lanes))
    while started:
        lane, future = started.popleft()
        if (item := _result(future)) is not None:
            started.append(step(lane))
            yield item
