"""Token counts and times, from whichever of them a server reports."""

import re

from streamfold.reference.formats.value import first

_TOO_LARGE = 1e15
"""Below this, counts and their sums are exact as floats."""


def as_number(value: float | str) -> float | None:
    """A number, or a string of digits with perhaps a point among them."""
    if isinstance(value, str):
        return float(value) if re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", value) else None
    return value


class Figures(dict[str, float]):
    """The counts are `prompt`, `cached`, `cache_writes`, `completion`, `reasoning` and `total`, and these parts:

    - `uncached`: the prompt without what was read from or written to a cache.
    - `tool_prompt`: what the server's own tools added to the prompt, where it is counted apart.
    - `answer`: the completion without the reasoning.
    - `opening_completion`: the completion so far. It stands only if the response ends without another.
    - `timed_prompt`, `timed_cache` and `timed_completion`: those of a `timings` object.
    """

    def set(self, name: str, value: float, divisor: float, is_recount: bool) -> None:
        """A count must be whole, and a 0 replaces none, unless the whole prompt has just been counted anew.

        A time of zero means that it was not taken.
        """
        if not 0 <= value < _TOO_LARGE:
            return
        if name.endswith(("_seconds", "_speed")):
            is_sound = value > 1e-9
        elif value == 0:
            is_sound = name not in self or (is_recount and name in ("cached", "cache_writes"))
        else:
            is_sound = name == "cost" or value == int(value)
        if is_sound:
            self[name] = abs(value) / divisor

    def _first(self, *names: str) -> float | None:
        return next((self[name] for name in names if name in self), None)

    def _sum(self, *names: str) -> float:
        return sum(self.get(name, 0) for name in names)

    def prompt_tokens(self) -> float | None:
        parts = self._sum("uncached", "cached", "cache_writes") if "uncached" in self else None
        timed = self._sum("timed_prompt", "timed_cache") if "timed_prompt" in self else None
        count: float | None = first(self._sum("prompt", "tool_prompt") if "prompt" in self else None, parts, timed)
        return count

    def cached_tokens(self) -> float | None:
        return self._first("cached", "timed_cache")

    def completion_tokens(self) -> float | None:
        """With the reasoning, wherever that was counted."""
        if (count := self._first("completion", "timed_completion")) is None:
            return self._sum("answer", "reasoning") if self.keys() & {"answer", "reasoning"} else None
        with_reasoning = count + self._sum("reasoning")
        return with_reasoning if self.get("total") == self._sum("prompt") + with_reasoning else count

    def answer_tokens(self) -> float:
        """The fewest tokens that the answer itself can have had, however the server counts reasoning; 0 if unknown."""
        count, prompt = self.completion_tokens(), self.prompt_tokens()
        if count is None:
            return 0
        return (count if prompt is None or "total" not in self else min(count, self["total"] - prompt)) - self._sum(
            "reasoning"
        )

    def tokens_per_second(self) -> float | None:
        tokens = self._first("timed_completion", "completion")
        return None if tokens is None or "generation_seconds" not in self else tokens / self["generation_seconds"]

    def prompt_tokens_per_second(self) -> float | None:
        """The prompt's time covers only the tokens that were not cached."""
        # A server that sends `cache_n` has left the cached tokens out of `prompt_n` already.
        uncached = (self._first("timed_prompt", "prompt") or 0) - (
            0 if "timed_cache" in self else self.get("cached", 0)
        )
        return uncached / self["prompt_seconds"] if uncached > 0 and "prompt_seconds" in self else None

    def claim_is_inflated(self) -> bool:
        """Whether the server's own prompt speed counts cached tokens."""
        return self.get("cached", 0) > 0 and "claimed_prompt_speed" in self and "timed_cache" not in self
