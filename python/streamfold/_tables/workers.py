"""Runs short jobs ahead of their consumer.

Each reading has a pool of its own, whose threads end soon after they fall idle. So a consumer that stops
pulling, or is interrupted, leaves no thread behind, and a fork inherits no lock.
"""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from itertools import islice
from typing import Any

_IDLE_SECONDS = 0.1
"""Long enough to outlast a slow consumer: each new thread may get a heap of its own, which costs memory."""
_MAX_SECONDS_AT_EXIT = 1.0
"""A job that reads a silent pipe never ends."""


def count(threads: int | None) -> int:
    if threads is None:
        return os.process_cpu_count() or 1
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads!r}")
    return threads


class _Pool:
    def __init__(self, threads: int) -> None:
        self._changed, self._vacancies = threading.Condition(), threads
        self._lingers = True
        self._waiting = deque[tuple[Callable[[], Any], Future[Any]]]()

    def submit[T](self, job: Callable[[], T], is_urgent: bool = False) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._waiting.insert(0 if is_urgent else len(self._waiting), (job, future))
            self._changed.notify()
            is_vacant = self._vacancies > 0
            self._vacancies -= is_vacant
        if is_vacant:
            _Worker(self).start()
        return future

    def help_until[T](self, awaited: Future[T]) -> T:
        """Runs waiting jobs in the caller's thread, as long as that future has no result."""
        while not awaited.done():
            with self._changed:
                if not self._waiting:
                    break
                job, future = self._waiting.popleft()
            future.set_result(job())
        return _result(awaited)

    def cancel(self) -> None:
        with self._changed:
            self._waiting.clear()

    def stop_lingering(self) -> None:
        with self._changed:
            self._lingers = False
            self._changed.notify_all()

    def work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self._lingers, _IDLE_SECONDS)
                if not self._waiting:
                    self._vacancies += 1
                    return
                job, future = self._waiting.popleft()
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)


class _Worker(threading.Thread):
    def __init__(self, pool: _Pool) -> None:
        super().__init__(target=pool.work, name="streamfold", daemon=True)
        self.pool = pool


@atexit.register
def _await_workers() -> None:
    """Python kills the threads that outlive it, and killing one that is inside the engine can abort the process."""
    deadline = time.monotonic() + _MAX_SECONDS_AT_EXIT
    for thread in threading.enumerate():
        if isinstance(thread, _Worker) and thread.is_alive():
            thread.pool.stop_lingering()
            thread.join(max(deadline - time.monotonic(), 0))


def _result[T](future: Future[T]) -> T:
    # polars sets a handler for Ctrl-C that makes the system resume a wait, so none may be long.
    while not future.done():
        wait([future], 0.1)
    return future.result()


def ahead[T](jobs: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """The jobs' results, in order. The consumer works too: one thread more would lose its core with the GIL held."""
    pool, started = _Pool(threads - 1), deque[Future[T]]()
    try:
        for job in jobs:
            started.append(pool.submit(job))
            if len(started) > 2 * threads:
                yield pool.help_until(started.popleft())
        while started:
            yield pool.help_until(started.popleft())
    finally:
        pool.cancel()


def in_order[T](lanes: Iterable[Iterator[T]], threads: int, is_last: Callable[[T], bool]) -> Iterator[T]:
    """The items of one lane after another. Some later lanes work on their first item meanwhile."""
    pool, started, unstarted = _Pool(threads - 1), deque[tuple[Iterator[T], Future[T]]](), iter(lanes)
    try:
        while True:
            started += ((lane, pool.submit(lane.__next__)) for lane in islice(unstarted, 3 * threads - len(started)))
            if not started:
                return
            lane, future = started.popleft()
            item = pool.help_until(future)
            if not is_last(item):
                started.appendleft((lane, pool.submit(lane.__next__, is_urgent=True)))
            yield item
    finally:
        pool.cancel()


def merged[T](lanes: list[Iterator[T]]) -> Iterator[T]:
    """The items of all the lanes, none of which may be `None`. Each lane works on its next item meanwhile."""
    pool = _Pool(len(lanes))

    def step(lane: Iterator[T]) -> tuple[Iterator[T], Future[T | None]]:
        return lane, pool.submit(lambda: next(lane, None))

    started = deque(map(step, lanes))
    while started:
        lane, future = started.popleft()
        if (item := _result(future)) is not None:
            started.append(step(lane))
            yield item
