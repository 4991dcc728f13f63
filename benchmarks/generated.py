"""The jobs on generated streams and logs."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import file_jobs, inputs
from benchmarks import jobs as memory_jobs
from benchmarks.timing import Job


def jobs(size: int, seed: int, outside: Path | None) -> Iterator[tuple[str, Callable[[], Job]]]:
    fold = partial(memory_jobs.responses, size=size, seed=seed)
    yield "`iter_responses`, generated streams: Ollama chat", partial(fold, "ollama-chat")
    yield "`iter_responses`, generated streams: Ollama generate", partial(fold, "ollama-generate")
    yield "`iter_responses`, generated streams: OpenAI chat", partial(fold, "openai-chat")
    yield "`iter_responses`, generated streams: OpenAI completions", partial(fold, "openai-completions")
    yield "`iter_responses`, generated streams: OpenAI Responses", partial(fold, "openai-responses")
    yield "`iter_responses`, generated streams: Anthropic", partial(fold, "anthropic")
    yield "`iter_responses`, generated streams: Gemini", partial(fold, "gemini")
    yield "`iter_responses`, short streams: Ollama", partial(fold, "ollama-chat", mean_tokens=11)
    yield "`iter_responses`, short streams: OpenAI", partial(fold, "openai-chat", mean_tokens=8)
    yield "`iter_responses`, generated streams: logprobs on every chunk", partial(memory_jobs.logprobs, size, seed)
    yield "`iter_responses`, generated streams: 16 interleaved", partial(memory_jobs.interleaved, size, seed)
    yield "`iter_responses`, generated streams: a `curl -i` log", partial(memory_jobs.with_heads, size, seed)
    for compression in ("gzip", "zstd"):
        yield f"`iter_responses`, compressed: {compression}", partial(memory_jobs.compressed, compression, size, seed)

    ollama, chat = (partial(memory_jobs.log_of, name, size, seed) for name in ("ollama-chat", "openai-chat"))
    yield "generated records to dicts: an Ollama log", lambda: memory_jobs.values(ollama())
    yield "generated records to dicts: a list of an Ollama log", lambda: memory_jobs.values(ollama(), keep=list)
    for name, make in [
        ("a service's log", inputs.service_record),
        ("no shared layout", inputs.irregular_record),
        ("long non-ASCII strings", inputs.korean_record),
        ("arrays of floats", inputs.floats_record),
    ]:
        yield (
            f"generated records to dicts: {name}",
            lambda make=make: memory_jobs.values(inputs.ndjson(make, size, seed)),
        )
    yield "`iter_payloads`", lambda: memory_jobs.values(chat(), "iter_payloads")
    yield "`iter_sse`", partial(memory_jobs.events, size, seed)

    yield "`stream`: one event a chunk", partial(memory_jobs.live, size, seed)
    yield "`stream`: async", partial(memory_jobs.live_async, size, seed)
    yield "`stream` against the SDK's accumulator: bytes", partial(memory_jobs.live, size // 10, seed, "openai")
    yield "`stream`: a 200 KB tool argument", partial(memory_jobs.long_argument, 200_000, seed)
    yield "`collect`, short streams: Ollama", partial(memory_jobs.one_short, "ollama-chat", size // 3, seed)
    yield "`collect`, short streams: OpenAI", partial(memory_jobs.one_short, "openai-chat", size // 3, seed)

    large = size * 20 // 3
    yield "`scan` to a table: against polars' fold", partial(file_jobs.against_polars, large, seed)
    yield "`scan` to a table: against DuckDB's counts", partial(file_jobs.against_duckdb, large, seed)
    for name, label in (("ollama-chat", "Ollama"), ("openai-chat", "OpenAI")):
        yield f"`scan`, two threads: {label}", partial(file_jobs.two_threads, name, 0.0, large, seed)
        yield f"`scan`, two threads: {label}, damaged", partial(file_jobs.two_threads, name, 0.1, large, seed)
