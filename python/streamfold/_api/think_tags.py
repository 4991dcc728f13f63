"""Moves a leading `<think>…</think>` from the text to the thinking, as servers without a parser for it do not."""

from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, cast

from streamfold._engine.decoder import Decoder
from streamfold._noise import Noise
from streamfold._response import Response
from streamfold._response.answer import Answer
from streamfold._response.state import State
from streamfold._types import Delta

_OPEN, _CLOSE = "<think>", "</think>"


class _Splitter:
    """Parts one choice's text, cut anywhere. White space before the opening tag, and after either, is dropped."""

    def __init__(self) -> None:
        self._place: Literal["start", "inside", "after"] = "start"
        self._blanks: list[str] = []
        """At the start, where it is kept unless a tag follows."""
        self._held = ""
        """What may be the first part of a tag."""
        self._follows_tag = False

    def feed(self, piece: str) -> tuple[str, str]:
        """The thinking and the text that are now certain."""
        rest, self._held, thinking = self._held + piece, "", ""
        if self._place == "start":
            visible = rest.lstrip()
            if visible.startswith(_OPEN):
                rest, self._place, self._follows_tag = visible.removeprefix(_OPEN), "inside", True
            elif _OPEN.startswith(visible):
                self._blanks.append(rest.removesuffix(visible))
                self._held = visible
                return "", ""
            else:
                rest, self._place = "".join(self._blanks) + rest, "after"
        if self._place == "inside":
            thinking, tag, rest = self._trimmed(rest).partition(_CLOSE)
            if tag:
                self._place, self._follows_tag = "after", True
            elif "<" in thinking and _CLOSE.startswith(tail := thinking[thinking.rindex("<") :]):
                thinking, self._held = thinking.removesuffix(tail), tail
        return thinking, self._trimmed(rest) if rest else ""

    def close(self) -> tuple[str, str]:
        """What was held back, and has turned out to be no tag."""
        held, self._held = self._held, ""
        if self._place == "inside":
            return held, ""
        blanks, self._place = self._blanks if self._place == "start" else [], "after"
        return "", "".join(blanks) + held

    def _trimmed(self, text: str) -> str:
        if self._follows_tag:
            text = text.lstrip()
            self._follows_tag = not text
        return text


class _MovedState:
    """A response's state with the thinking moved. Like the native one, it builds each field when it is asked for."""

    def __init__(self, sent: State) -> None:
        self._sent = sent

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sent, name)

    @cached_property
    def choices(self) -> list[tuple[Any, ...]]:
        choices = []
        for index, text, thinking, *rest in self._sent.choices:
            splitter = _Splitter()
            moved, text = splitter.feed(text)
            last_moved, last_text = ("", "") if self._sent.status == "in_progress" else splitter.close()
            choices.append((index, text + last_text, thinking + moved + last_moved, *rest))
        return choices

    @property
    def text(self) -> str:
        return str(self.choices[0][1]) if self.choices else ""

    @property
    def thinking(self) -> str:
        return str(self.choices[0][2]) if self.choices else ""

    @property
    def problems(self) -> list[tuple[Any, ...]]:
        only_thought = self.thinking and not self.text and not self._sent.calls
        return [
            ("limit_spent_thinking" if kind == "token_limit" and only_thought else kind, *rest)
            for kind, *rest in self._sent.problems
        ]


class _MovedResponse(Response):
    """What goes back to the server keeps its tags: a model's template expects them where it wrote them."""

    __slots__ = ("_sent",)

    def __init__(self, sent: Response) -> None:
        super().__init__(cast(State, _MovedState(sent._state)))
        self._sent = sent

    def _answers(self) -> list[Answer]:
        return self._sent._answers()

    def __reduce__(self) -> tuple[Any, ...]:
        return _MovedResponse, (self._sent,)


class TaggedLog:
    """A decoder of responses, around another."""

    def __init__(self, inner: Decoder) -> None:
        self._inner = inner

    def push(self, chunk: bytes | Noise | None, /) -> None:
        self._inner.push(chunk)

    def pull_from(self, chunks: Iterable[bytes | Noise | None], /) -> None:
        self._inner.pull_from(chunks)

    def step(self, chunk: bytes, /) -> Any:
        self.push(chunk)
        return self

    def wants_input(self) -> bool:
        return self._inner.wants_input()

    def stop(self) -> None:
        self._inner.stop()

    def response(self) -> Response:
        return _MovedResponse(self._inner.response())

    def is_done(self) -> bool:
        return self._inner.is_done()

    def __iter__(self) -> Decoder:
        return self

    def __next__(self) -> Any:
        return _MovedResponse(next(self._inner))


class TaggedStream(TaggedLog):
    """A decoder of one response's deltas, around another."""

    def __init__(self, inner: Decoder) -> None:
        super().__init__(inner)
        self._splitters: defaultdict[int, _Splitter] = defaultdict(_Splitter)
        self._ready: deque[Delta] = deque()

    def stop(self) -> None:
        super().stop()
        self._splitters.clear()
        self._ready.clear()

    def __next__(self) -> Delta:
        while not self._ready:
            delta: Delta | None = next(self._inner, None)
            if delta is None:
                for choice, splitter in self._splitters.items() if self.is_done() else ():
                    self._add(choice, *splitter.close())
                if not self._ready:
                    raise StopIteration
            elif delta.kind == "text":
                self._add(delta.choice, *self._splitters[delta.choice].feed(delta.text))
            else:
                return delta
        return self._ready.popleft()

    def _add(self, choice: int, thinking: str, text: str) -> None:
        if thinking:
            self._ready.append(Delta("thinking", thinking, choice))
        if text:
            self._ready.append(Delta("text", text, choice))
