"""Knows other libraries' classes by name, so that none is imported."""

from functools import lru_cache

SDKS = ("openai", "anthropic", "ollama", "google", "litellm", "cohere")


@lru_cache(maxsize=256)
def _names(kind: type) -> frozenset[str]:
    bases = [(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__]
    return frozenset(name for package, own in bases for name in (package, f"{package}.{own}"))


def is_a(value: object, *names: str) -> bool:
    """Whether its class, or a base, is one of `names`: a `package.Class`, or a `package` for any of its classes."""
    kind: type = value.__class__
    return not _names(kind).isdisjoint(names)
