import subprocess
import sys

import pytest

from support import hostile


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
@pytest.mark.parametrize("attack", hostile.EXPECTED, ids=lambda attack: attack.__name__)
def test_a_refusal_or_bounded_memory(sf, attack):
    count = 200_000 if sf.ENGINE == "native" else 10_000
    command = [sys.executable, hostile.__file__, sf.__name__, attack.__name__, str(count)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (0, repr(hostile.EXPECTED[attack])), result.stderr
