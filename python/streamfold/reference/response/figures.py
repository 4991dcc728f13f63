"""Token counts and times, from whichever of them a server reports."""

import re

from streamfold.reference.formats.reading import Reading

_TOO_LARGE = 1e15
"""Below this, counts and their sums are exact as floats."""


def figures_in(reading: Reading) -> list[tuple[str, float, float]]:
    """Each name, value and divisor. A value may come as a string of digits, with perhaps a point among them."""
    sent = (op[1:] for op in reading.ops if op[0] == "figure")
    is_number = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+").fullmatch
    return [(name, float(it), divisor) for name, it, divisor in sent if not isinstance(it, str) or is_number(it)]


class Figures(dict[str, float]):
    """The counts are `prompt`, `cached`, `cache_writes`, `completion`, `reasoning` and `total`, and these parts:

    - `uncached`: the prompt without what was read from or written to a cache.
    - `tool_prompt`: what the server's own tools added to the prompt, where it is counted apart.
    - `answer`: the completion without the reasoning.
    - `opening_completion`: the completion so far. It stands only if the response ends without another.
    - `timed_prompt`, `timed_cache` and `timed_completion`: those of a `timings` object.
    """

    def take(self, reading: Reading) -> bool:
        """Tells whether it counted completion tokens, and more than none.

        A count must be whole, and a 0 replaces none, unless the whole prompt has just been counted anew.
        """
        is_recount = has_count = False
        for name, value, divisor in figures_in(reading):
            is_recount |= name == "uncached" and value > 0 and self.get(name) != value
            has_count |= name in ("completion", "timed_completion") and value > 0
            takes_zero = name not in self or (is_recount and name in ("cached", "cache_writes"))
            is_count = takes_zero if value == 0 else name == "cost" or value.is_integer()
            # A time of zero means that it was not taken.
            if 0 <= value < _TOO_LARGE and (value > 1e-9 if name.endswith(("_seconds", "_speed")) else is_count):
                self[name] = abs(value) / divisor
        return has_count

    def _first(self, *names: str) -> float | None:
        return next((self[name] for name in names if name in self), None)

    def _sum(self, *names: str) -> float:
        return sum(self.get(name, 0) for name in names)

    def prompt_tokens(self) -> float | None:
        ways = ("prompt", "tool_prompt"), ("uncached", "cached", "cache_writes"), ("timed_prompt", "timed_cache")
        return next((self._sum(*parts) for parts in ways if parts[0] in self), None)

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
        by_total = self["total"] - prompt if prompt is not None and "total" in self else _TOO_LARGE
        return 0 if count is None else min(count, by_total) - self._sum("reasoning")

    def tokens_per_second(self) -> float | None:
        tokens = self._first("timed_completion", "completion")
        return None if tokens is None or "generation_seconds" not in self else tokens / self["generation_seconds"]

    def prompt_tokens_per_second(self) -> float | None:
        """The prompt's time covers only the tokens that were not cached."""
        # A server that sends `cache_n` has left the cached tokens out of `prompt_n` already.
        uncached = (self._first("timed_prompt", "prompt") or 0) - self._sum("cached") * ("timed_cache" not in self)
        return uncached / self["prompt_seconds"] if uncached > 0 and "prompt_seconds" in self else None
