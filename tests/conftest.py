import json
import signal

import pytest
from hypothesis import HealthCheck, settings

import streamfold
import streamfold.reference
from streamfold._files.file import File
from streamfold._tables import ndjson, passes
from support.server import serving

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support.agreement", "support.cases", "support.streams", "support.tables")
# A shell's background job starts with Ctrl-C ignored, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=[streamfold, streamfold.reference], ids=["native", "reference"])
def sf(request):
    return request.param


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def log(tmp_path):
    """Writes records, or lines of bytes, and gives the path."""

    def write(*records, name="log"):
        data = b"".join(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in records)
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    return write


@pytest.fixture
def small_steps(monkeypatch):
    """Makes a small file take several jobs."""
    monkeypatch.setattr(passes, "STEP_BYTES", 1500)
    monkeypatch.setattr(File, "chunk_bytes", 700)


@pytest.fixture
def steps(monkeypatch):
    """Draws the sizes of jobs and of chunks from a `Random`."""

    def draw(rng):
        monkeypatch.setattr(passes, "STEP_BYTES", rng.choice([300, 4000, 10**6]))
        monkeypatch.setattr(File, "chunk_bytes", rng.choice([50, 2000, 10**6]))
        monkeypatch.setattr(ndjson, "_FIRST_STEP_BYTES", rng.choice([40, 1000, 10**6]))

    return draw
