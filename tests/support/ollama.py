"""A real Ollama on loopback."""

import os
import shutil
import socket
import subprocess
import time

import pytest

from support.cases import TESTS

HERE = TESTS / "live"
HOME = (HERE.parents[1] / ".live").resolve()


@pytest.fixture(scope="module")
def client():
    httpx = pytest.importorskip("httpx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    program = HOME / "ollama/bin/ollama"
    place = {"cwd": HOME, "env": os.environ | {"HOME": str(HOME), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}}
    with (
        (HOME / "server.log").open("w") as log,
        subprocess.Popen([program, "serve"], stdout=log, stderr=log, **place) as server,
        httpx.Client(base_url=f"http://{host}", timeout=120, trust_env=False) as client,
    ):
        try:
            while subprocess.run([program, "list"], capture_output=True, **place).returncode:
                assert server.poll() is None, f"Ollama has stopped: see {log.name}"
                time.sleep(0.1)
            for name, recipe in [("smol", "Modelfile"), ("smol-tools", "Modelfile.tools")]:
                copy = shutil.copy(HERE / recipe, HOME)
                subprocess.run([program, "create", name, "-f", copy], check=True, stdout=log, stderr=log, **place)
            yield client
        finally:
            server.terminate()
