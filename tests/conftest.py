import signal

import pytest
from hypothesis import HealthCheck, settings

import streamfold
import streamfold.reference
from server import serving

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("cases", "agreement")
# A shell's background job starts with Ctrl-C ignored, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=[streamfold, streamfold.reference], ids=["native", "reference"])
def sf(request):
    return request.param


@pytest.fixture
def server():
    with serving() as running:
        yield running
