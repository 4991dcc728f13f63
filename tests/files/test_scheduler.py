"""The scheduler gives results and errors in order, and runs only so far ahead."""

import random
import threading
import time

import pytest

from streamfold._files import scheduler

THREADS = pytest.mark.parametrize("threads", [1, 2, 5])


def job(*results, seconds=0.0):
    time.sleep(seconds)
    for result in results:
        if isinstance(result, Exception):
            raise result
        yield result


@THREADS
def test_results_come_in_order(threads):
    rng, numbers = random.Random(threads), iter(range(999))
    plan = [[[next(numbers) for _ in range(rng.randrange(3))] for _ in range(rng.randrange(5))] for _ in range(30)]
    lanes = (iter([job(*results, seconds=rng.random() / 500) for results in lane]) for lane in plan)
    assert list(scheduler.in_order(lanes, threads, int)) == list(range(next(numbers)))


@THREADS
@pytest.mark.parametrize("place", ["first result", "later result", "lane"])
def test_an_error_comes_after_the_results_before_it(threads, place):
    def failing():
        yield job(1)
        if place == "lane":
            raise KeyError(place)
        yield job(*[2] * (place == "later result"), KeyError(place))

    lanes, seen = [iter([job(0, seconds=0.03)]), failing(), iter([job(OSError("later"))])], []
    with pytest.raises(KeyError, match=place):
        seen.extend(scheduler.in_order(lanes, threads, int))
    assert seen == [0, 1] + [2] * (place == "later result")


@pytest.mark.parametrize("lane_count", [1, 2])
def test_jobs_run_at_once(lane_count):
    meeting = threading.Barrier(2, timeout=20)
    lanes = [(map(meeting.wait, [None]) for _ in range(2 // lane_count)) for _ in range(lane_count)]
    assert sorted(scheduler.in_order(lanes, 2, int)) == [0, 1]


@pytest.mark.parametrize("jobs_a_lane", [1, 20, 400])
@pytest.mark.parametrize("size", [0, 4 * 2**20])
def test_little_is_made_ahead_of_a_slow_job_or_consumer(jobs_a_lane, size):
    made = []

    def counted(number):
        time.sleep(0.05 * (number == 0))
        made.append(number)
        yield number

    lanes = (map(counted, range(start, start + jobs_a_lane)) for start in range(0, 400, jobs_a_lane))
    results = scheduler.in_order(lanes, 3, lambda result: size)
    assert next(results) == 0
    time.sleep(0.05)
    assert 1 < len(made) < (20 if size else 150)
    assert list(results) == list(range(1, 400))
