"""Generated logs of responses, whose truth is known."""

import random
import re
from itertools import islice, pairwise

from benchmarks import inputs, wire


def written(name, count, seed=1, **options):
    return list(islice(inputs.responses(wire.WRITERS[name], seed, **{"mean_tokens": 25} | options), count))


def truth(responses):
    return [(response.status, response.text) for response in responses]


def cuts_apart(responses):
    """Ollama's native records do not show where one cut-off response ends and the next begins."""
    return [later for earlier, later in pairwise(responses) if "complete" in (earlier.status, later.status)]


def as_ollama_v1(responses, ids):
    """With Ollama's fingerprint and its few ids."""
    rng = random.Random(3)
    for response in responses:
        new_id = b"chatcmpl-%d" % rng.randrange(ids)
        chunks = [
            re.sub(rb"chatcmpl-\w+", new_id, chunk).replace(b"fp_5a1c07", b"fp_ollama") for chunk in response.chunks
        ]
        yield response._replace(chunks=chunks)
