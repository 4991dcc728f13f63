"""Token counts and times, from whichever of them a server reports."""

from __future__ import annotations

from streamfold.reference.formats.value import first

_TOO_LARGE = 1e15
"""Below this, counts and their sums are exact as floats."""


class Figures(dict[str, float]):
    def set(self, name: str, value: float, divisor: float) -> None:
        """A count must be whole, and a time of zero means that it was not taken."""
        if not 0 <= value < _TOO_LARGE:
            return
        if value > 1e-9 if name.endswith(("_seconds", "_speed")) else value == int(value):
            self[name] = abs(value) / divisor

    def _first(self, *names: str) -> float | None:
        return next((self[name] for name in names if name in self), None)

    def _sum(self, *names: str) -> float:
        return sum(self.get(name, 0) for name in names)

    def prompt_tokens(self) -> float | None:
        parts = self._sum("uncached", "cached", "cache_writes") if "uncached" in self else None
        timed = self._sum("timed_prompt", "timed_cache") if "timed_prompt" in self else None
        count: float | None = first(self.get("prompt"), parts, timed)
        return count

    def cached_tokens(self) -> float | None:
        return self._first("cached", "timed_cache")

    def completion_tokens(self, answer_apart: bool) -> float | None:
        """`answer_apart` says that the answer's count leaves the thinking out."""
        if answer_apart:
            return self._sum("answer", "reasoning") if self.keys() & {"answer", "reasoning"} else None
        return self._first("completion", "timed_completion")

    def tokens_per_second(self) -> float | None:
        tokens = self._first("timed_completion", "completion")
        return None if tokens is None or "generation_seconds" not in self else tokens / self["generation_seconds"]

    def prompt_tokens_per_second(self) -> float | None:
        """The prompt's time covers only the tokens that were not cached."""
        # llama.cpp, which sends `cache_n`, has left the cached tokens out of `prompt_n` already.
        uncached = (self._first("timed_prompt", "prompt") or 0) - (
            0 if "timed_cache" in self else self.get("cached", 0)
        )
        return uncached / self["prompt_seconds"] if uncached > 0 and "prompt_seconds" in self else None

    def claim_is_inflated(self) -> bool:
        """Whether the server's own prompt speed counts cached tokens."""
        return self.get("cached", 0) > 0 and "claimed_prompt_speed" in self and "timed_cache" not in self
