"""Framing joined to a fold: the two things that read responses from bytes."""

from __future__ import annotations

from typing import Any

from streamfold._aside import Aside
from streamfold._engine import Limits
from streamfold._response import Response
from streamfold.reference.fold.routing import Router
from streamfold.reference.fold.single import Single
from streamfold.reference.framing import NOTHING, Input
from streamfold.reference.framing.documents import Documents


class LogReader:
    def __init__(self, source: Input, limits: Limits) -> None:
        self._input, self._log = source, Router(limits[1])
        self._documents = Documents(source, limits[0], self._log)

    def step(self) -> Any:
        self._documents.step()
        return Response(self._log.ready.popleft()) if self._log.ready else NOTHING

    def close(self, interruption: Aside | None) -> None:
        """`interruption` says why the input ended before its time."""
        if interruption:
            self._log.aside(interruption, self._input.at)
        self._log.close(self._documents.has_content, self._input.at)


class ResponseReader:
    def __init__(self, source: Input, limits: Limits, single: Single) -> None:
        self.single = single
        self._input, self._max_response_bytes = source, limits[1]
        self._documents = Documents(source, limits[0], single)
        self._is_too_large = False

    def step(self) -> Any:
        room = self._max_response_bytes - self._input.offset
        if len(self._input.unread) > room:
            del self._input.unread[room:]
            self._is_too_large = True
        self._input.is_last &= not self._is_too_large
        if not self.single.is_full():
            self._documents.step()
        if self._is_too_large and not self.single.is_full():
            self.single.refuse("response_too_large", self._input.at)
        if not self.single.wants_input:
            self.single.send_the_rest()
        return self.single.deltas.popleft() if self.single.deltas else NOTHING

    def close(self, interruption: Aside | None) -> None:
        if interruption:
            self.single.aside(interruption, self._input.at)
        self.single.close()
