"""Runs jobs ahead of their consumer, and gives their results in order.

A *lane* makes jobs one after another, as in inflating a file, and so has one thread at a time. Its jobs run on any.
A free thread takes the earliest lane that is free, so one compressed file is inflated while others parse it, and
several are inflated at once.

Each reading has threads of its own, which end soon after they fall idle. So a consumer that stops pulling, or is
interrupted, leaves no thread behind.
"""

import atexit
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from streamfold._io.local import refuse_after_fork

type Job[T] = Iterator[T]
"""Its first result is made ahead. Any others are made by the consumer, so that no job can fill the memory."""
type Lane[T] = Iterator[Job[T]]

_AHEAD_BYTES = 8 * 2**20
"""For each thread, how large the results may be that wait for an earlier lane."""
_MIN_RESULT_BYTES = 256 * 1024
_IDLE_SECONDS = 0.1
"""Long enough to outlast a slow consumer: each new thread may get a heap of its own, which costs memory."""
_MAX_SECONDS_AT_EXIT = 1.0


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads!r}")
    return threads or os.process_cpu_count() or 1


def in_order[T](lanes: Iterable[Lane[T]], threads: int, size_of: Callable[[T], int]) -> Iterator[T]:
    """The results of every job. The consumer works too: one thread more would lose its core with the GIL held."""
    process = os.getpid()
    alone = chain.from_iterable(chain.from_iterable(lanes))
    for result in alone if threads == 1 else _on_threads(lanes, threads, size_of):
        yield result
        refuse_after_fork(process)


def _on_threads[T](lanes: Iterable[Lane[T]], threads: int, size_of: Callable[[T], int]) -> Iterator[T]:
    schedule = _Schedule(iter(lanes), threads, size_of)
    try:
        while slot := schedule.next_slot():
            if slot.error:
                raise slot.error
            yield from slot.results
    finally:
        schedule.stop()


class _Slot[T]:
    """A job's place in the order."""

    def __init__(self) -> None:
        self.results: Iterator[T] = iter(())
        self.error: BaseException | None = None
        self.size, self.is_done = _MIN_RESULT_BYTES, False


class _OpenLane[T]:
    def __init__(self, jobs: Lane[T]) -> None:
        self.jobs, self.slots = jobs, deque[_Slot[T]]()
        self.is_busy = self.has_ended = False


class _Schedule[T]:
    def __init__(self, lanes: Iterator[Lane[T]], threads: int, size_of: Callable[[T], int]) -> None:
        self._unopened, self._threads, self._size_of = lanes, threads, size_of
        self._lanes = deque[_OpenLane[T]]()
        self._changed = threading.Condition()
        self._process = os.getpid()
        self._vacancies, self._waiting_bytes, self._is_stopped = threads - 1, 0, False

    def next_slot(self) -> _Slot[T] | None:
        while True:
            with self._changed:
                while self._lanes and self._lanes[0].has_ended and not self._lanes[0].slots:
                    self._lanes.popleft()
                if self._lanes and (slots := self._lanes[0].slots) and slots[0].is_done:
                    self._waiting_bytes -= slots[0].size
                    self._hire()
                    return slots.popleft()
                if not (claim := self._claim()):
                    if not self._lanes:
                        return None
                    # polars sets a handler for Ctrl-C that makes the system resume a wait, so none may be long.
                    self._changed.wait(_IDLE_SECONDS)
                    continue
                self._hire()
            self._run(*claim, caught=Exception)

    def stop(self) -> None:
        # A forked child has none of the threads, and may have the lock as one of them held it.
        if os.getpid() != self._process:
            return
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def work(self) -> None:
        while True:
            with self._changed:
                claim = self._changed.wait_for(lambda: self._is_stopped or self._claim(), _IDLE_SECONDS)
                if not isinstance(claim, tuple):
                    self._vacancies += 1
                    return
                self._hire()
            self._run(*claim, caught=BaseException)

    def _hire(self) -> None:
        self._changed.notify_all()
        if self._vacancies:
            self._vacancies -= 1
            _Worker(self.work, self.stop).start()

    def _claim(self) -> tuple[_OpenLane[T], _Slot[T]] | None:
        """The earliest lane that may go on, and the place for its next job."""
        has_room = self._waiting_bytes < _AHEAD_BYTES * self._threads
        for number, lane in enumerate(chain(self._lanes, self._newly_opened())):
            if number and not has_room:
                break
            if not (lane.is_busy or lane.has_ended) and (has_room or len(lane.slots) <= self._threads):
                lane.is_busy = True
                lane.slots.append(slot := _Slot[T]())
                self._waiting_bytes += slot.size
                return lane, slot
        return None

    def _newly_opened(self) -> Iterator[_OpenLane[T]]:
        for jobs in islice(self._unopened, 1):
            self._lanes.append(lane := _OpenLane(jobs))
            yield lane

    def _run(self, lane: _OpenLane[T], slot: _Slot[T], caught: type[BaseException]) -> None:
        size = 0
        try:
            job = next(lane.jobs, None)
            with self._changed:
                lane.is_busy, lane.has_ended = False, job is None
                self._changed.notify_all()
            if job is not None:
                first = list(islice(job, 1))
                slot.results, size = chain(first, job), sum(map(self._size_of, first))
        except caught as error:
            slot.error = error
        with self._changed:
            self._waiting_bytes += size
            slot.size, slot.is_done = slot.size + size, True
            self._changed.notify_all()


class _Worker(threading.Thread):
    def __init__(self, work: Callable[[], None], stop: Callable[[], None]) -> None:
        super().__init__(target=work, name="streamfold", daemon=True)
        self.stop = stop


@atexit.register
def _await_workers() -> None:
    """A worker must not find Python's modules half torn down. One that reads a silent pipe never ends."""
    deadline = time.monotonic() + _MAX_SECONDS_AT_EXIT
    for thread in threading.enumerate():
        if isinstance(thread, _Worker) and thread.is_alive():
            thread.stop()
            thread.join(max(deadline - time.monotonic(), 0))
