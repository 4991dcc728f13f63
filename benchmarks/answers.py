"""Seeded answers of a model, before any wire format."""

import json
import random
import string
from collections.abc import Iterator
from dataclasses import dataclass

_WORDS = (
    "the of and to a in is that for it with as on be this by are or from can which function value return model data "
    "stream request answer because between different important following approximately implementation understand I "
    "you we not if when then each one two first example result list file error time use using make more than"
)
_PLAIN = [f" {word}" for word in _WORDS.split()] + [",", ".", "ing", "ed", "s", "1", "20", " (", ")", ":", "**", "-"]
_ESCAPED = ["\n", "\n\n", ".\n\n", ' "', '"', "\\", "\t", " <", ">", " &", "```\n"]
_KOREAN = ["안녕", "하세요", " 세계", "는", "을", " 모델", "입니다", " 한국어", " 그리고", " 🙂"]
_MODELS = ("qwen2.5:7b", "llama3.2:3b", "deepseek-r1:14b")


@dataclass
class Answer:
    model: str
    thinking: list[str]
    text: list[str]
    arguments: list[str]
    """The pieces of a tool call's arguments, if it makes one."""
    prompt_tokens: int
    started_ns: int
    token_ns: int

    @property
    def tokens(self) -> int:
        return len(self.thinking) + len(self.text) + len(self.arguments) + 1


def tokens(rng: random.Random, count: int, korean: float = 0.0) -> list[str]:
    weights = (0.93 - korean, 0.07, korean)
    return [rng.choice(pool) for pool in rng.choices((_PLAIN, _ESCAPED, _KOREAN), weights, k=count)]


def letters(rng: random.Random, count: int) -> str:
    return "".join(rng.choices(string.ascii_letters + string.digits, k=count))


def answers(rng: random.Random, mean_tokens: int = 300) -> Iterator[Answer]:
    """One after another in time: a quarter think, a tenth call a tool, and a tenth are in Korean."""
    now = 1_790_000_000 * 10**9
    while True:
        count = max(2, min(round(rng.lognormvariate(-0.5, 1) * mean_tokens), 12 * mean_tokens))
        thought = round(count * rng.uniform(0.2, 0.7)) if rng.random() < 0.25 else 0
        korean, arguments = 0.7 if rng.random() < 0.1 else 0.0, []
        if rng.random() < 0.1:
            whole = json.dumps({"query": "".join(tokens(rng, min(count, 8)))}, separators=(",", ":"))
            arguments = [whole[at : at + 4] for at in range(0, len(whole), 4)]
        thinking, text = tokens(rng, thought), tokens(rng, count - thought, korean)
        answer = Answer(rng.choice(_MODELS), thinking, text, arguments, rng.randint(20, 4000), now, 0)
        answer.token_ns = rng.randint(8_000_000, 20_000_000) * (1 + _MODELS.index(answer.model))
        now += (answer.tokens + 10) * answer.token_ns + rng.randint(10**9, 10**10)
        yield answer
