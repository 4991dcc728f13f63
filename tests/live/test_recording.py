"""Recording concurrent streams of a real Ollama, whose records name no response."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pytest

from support import ollama
from support.sdks import HELLO

pytestmark = pytest.mark.live
client = ollama.client


@pytest.fixture(scope="module", autouse=True)
def three_at_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_NUM_PARALLEL", "3")
        yield


def test_three_concurrent_streams_come_back(sf, client, tmp_path):
    together = threading.Barrier(3)

    def ask(topic):
        request = {"model": "smol", "prompt": f"Tell me about {topic}.", "options": {"num_predict": 30}}
        recording = recorder.start(meta={"topic": topic})
        together.wait()
        with client.stream("POST", "/api/generate", json=request) as reply:
            return topic, sf.collect(recording.tee(reply))

    with sf.Recorder(tmp_path / "llm.log") as recorder, ThreadPoolExecutor(3) as pool:
        live = dict(pool.map(ask, ["tides", "owls", "bread"]))
    lines = map(json.loads, (tmp_path / "llm.log").read_bytes().splitlines())
    assert len(list(groupby(line["id"] for line in lines if "body" in line))) > 3, "the streams did not overlap"
    recorded = list(sf.iter_responses(tmp_path / "llm.log"))
    assert len(recorded) == 3
    assert {r.meta["topic"]: (r.status, r.text, r.usage) for r in recorded} == {
        topic: ("complete", response.text, response.usage) for topic, response in live.items()
    }
    assert all(response.http_status == 200 and response.timings.first_token_seconds > 0 for response in recorded)


@pytest.mark.parametrize("name", ["openai", "anthropic", "ollama"])
def test_an_sdk_is_recorded_through_its_transport(sf, client, tmp_path, name):
    sdk, http = pytest.importorskip(name), pytest.importorskip("httpx" if name == "ollama" else "httpx2")
    url, asked = str(client.base_url).rstrip("/"), {"model": "smol", "messages": HELLO, "stream": True}
    with sf.Recorder(tmp_path / "llm.log") as recorder:
        transport = recorder.transport(http.HTTPTransport())
        if name == "ollama":
            chunks = sdk.Client(url, transport=transport).chat(**asked, options={"num_predict": 20})
        else:
            options = {"api_key": "unused", "http_client": sdk.DefaultHttpxClient(transport=transport)}
            is_openai = name == "openai"
            api = (
                sdk.OpenAI(base_url=f"{url}/v1", **options).chat.completions
                if is_openai
                else sdk.Anthropic(base_url=url, **options).messages
            )
            chunks = api.create(**asked, max_tokens=20)
        live = sf.collect(list(chunks))
    [recorded] = sf.iter_responses(tmp_path / "llm.log")
    assert (recorded.status, recorded.text) == ("complete", live.text)
    assert recorded.text
    assert 0 < recorded.timings.first_token_seconds < 120
    assert recorded.timings.generation_seconds > 0
