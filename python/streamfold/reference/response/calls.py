"""Tool calls, joined from pieces whose indexes and ids may be missing, reused or repeated.

1. A piece goes on with the call that has its key, or with the current call if it has no key.
2. If that call has another id, the piece goes on with the call that has its id, or begins one, unless it has
   the same name and restates that call or plainly continues its unfinished arguments.
3. A piece with a name begins a call if the name is another, or is the same and starts new arguments after closed
   ones. But while a call with a key or an id has no arguments, a further name is a piece of its name.
4. A nameless piece with arguments that belongs to no call goes on with the last call, if that is unfinished.
5. An entry of a final list restates the streamed call with its id, or else the one at its place.
6. A copy, with the same id, name and arguments, is dropped. While a call may be one, it gets no deltas.
7. Only calls that the client must run are offered: not the server's own, and not those that were taken back.
"""

import builtins
from collections import deque
from typing import Any

from streamfold._json import clean
from streamfold._response.state import tool_call
from streamfold._types import Delta
from streamfold.reference.formats.partial_arguments import PartialArguments
from streamfold.reference.formats.reading import CallKind, CallPiece
from streamfold.reference.formats.value import as_text
from streamfold.reference.response.call import Call


class Calls:
    def __init__(self) -> None:
        self.list: list[Call] = []
        self.current: int | None = None
        self._left: int | None = None
        """The call that was current until the latest piece."""
        self._by_key: dict[int, int] = {}
        self._by_id: dict[str, int] = {}
        self._final_lists = self._withdrawn_up_to = 0
        self._offered_before: list[int] = []
        """How many calls are offered before each, as far as that has been counted."""

    def offered(self) -> builtins.list[Call]:
        return [call for call in self.list if call.is_offered]

    def add(self, piece: CallPiece) -> bool:
        """Tells whether the piece brought anything new."""
        # Some servers spell a missing id "null".
        call_id, name = clean("" if piece.id == "null" else piece.id or ""), clean(piece.name or "")
        has_arguments = piece.arguments not in (None, "")
        if piece.place is not None:
            found = self._find_listed(piece.place, call_id, name)
        elif piece.opens:
            found = None
        elif (found := self._find(piece, call_id, name)) is None and self.list and has_arguments and not name:
            found = None if self.list[-1].has_closed() else len(self.list) - 1
        if found is None and not (piece.opens or call_id or name or has_arguments):
            return False
        if found is None:
            self.list.append(Call())
        number = len(self.list) - 1 if found is None else found
        self._select(number, piece.key)
        if found is None or piece.place is not None or piece.kind == "server":
            self._set_kind(number, piece.kind)
        call = self.list[number]
        if piece.place is not None:
            call.listed_in = self._final_lists
        if call_id and (not call.id or ((piece.restates or piece.place is not None) and call.id != call_id)):
            self._set_id(number, call_id)
        if not call.name or not (call.raw_arguments.data or call.is_closed):
            # A name may come again, grow, or come in pieces.
            call.name = name if name.startswith(call.name) else call.name + name
        call.namespace = call.namespace or clean(piece.namespace or "")
        if not call.is_offered or call.sent == "nothing":
            del self._offered_before[number + 1 :]
        if has_arguments:
            call.raw_arguments.add(as_text(piece.arguments))
        return found is None or has_arguments

    def _find(self, piece: CallPiece, call_id: str, name: str) -> int | None:
        if (found := self._with_key(piece.key)) is None:
            return None
        call, arguments = self.list[found], piece.arguments
        opens_object = arguments.startswith("{") if isinstance(arguments, str) else arguments is not None
        if call_id and call.id not in ("", call_id):
            is_open = name == call.name and not call.is_closed
            has_begun = bool(call.raw_arguments.data) and call.kind != "custom"
            goes_on = is_open and (piece.restates or (has_begun and not (call.has_closed() or opens_object)))
            found = self._by_id.get(call_id, found if goes_on else None)
        if found is None or not (name and self.list[found].name):
            return found
        call = self.list[found]
        if name == call.name:
            is_placeholder = bool(call_id) and call.raw_arguments.data == b"{}" and as_text(arguments) != "{}"
            goes_on = not (opens_object and call.has_closed()) or is_placeholder
        elif call_id:
            goes_on = bool(call.id)
        else:
            goes_on = (piece.key is not None or bool(call.id)) and not (call.raw_arguments.data or call.is_closed)
        return found if goes_on else None

    def _find_listed(self, place: int, call_id: str, name: str) -> int | None:
        self._final_lists += place == 0
        numbers = (
            number for number in (self._by_id.get(call_id), place) if number is not None and number < len(self.list)
        )
        return next(
            (n for n in numbers if self.list[n].listed_in != self._final_lists and self.list[n].name == name), None
        )

    def _with_key(self, key: int | None) -> int | None:
        return self.current if key is None else self._by_key.get(key)

    def is_open(self, block: int | None) -> bool:
        return block in self._by_key and not self.list[self._by_key[block]].is_closed

    def _select(self, number: int, key: int | None) -> None:
        if key is not None:
            self._by_key[key] = number
        self._left, self.current = None if self.current == number else self.current, number

    def _set_id(self, number: int, call_id: str) -> None:
        call, twin = self.list[number], self._by_id.get(call_id)
        if twin == number:
            twin = None
        elif twin is not None and self._is_copy(self.list[twin]):
            twin = self.list[twin].twin
        call.id, call.twin, call.matched, self._by_id[call_id] = call_id, twin, 0, number

    def _set_kind(self, number: int, kind: CallKind) -> None:
        if self.list[number].kind != kind:
            self.list[number].kind = kind
            del self._offered_before[number + 1 :]

    def set_default_arguments(self, value: Any) -> None:
        if self.current is not None:
            self.list[self.current].default_arguments += as_text(value)

    def replace_arguments(self, value: Any) -> None:
        if self.current is not None:
            self.list[self.current].replace_arguments(as_text(value))

    def add_partial_arguments(self, values: builtins.list[Any]) -> bool:
        """Tells whether the values could be placed."""
        if self.current is None:
            return False
        call = self.list[self.current]
        call.partial = call.partial or PartialArguments(call.raw_arguments)
        return all(map(call.partial.add, values))

    def close(self, key: int | None) -> None:
        """Closes the call with this key, which becomes the current one, or else the current one."""
        if (number := self._with_key(key)) is not None:
            self._select(number, key)
            self.list[number].close()

    def abandon(self) -> None:
        """The server says that the current call is unfinished. One whose arguments show that stays, as invalid."""
        if self.current is not None and (
            self.list[self.current].kind == "custom" or self.list[self.current].has_closed()
        ):
            self._set_kind(self.current, "withdrawn")

    def withdraw(self, key: int | None) -> None:
        if (number := self._with_key(key)) is not None and not self.list[number].is_closed:
            self._set_kind(number, "withdrawn")

    def withdraw_all(self) -> None:
        for number in range(self._withdrawn_up_to, len(self.list)):
            if self.list[number].kind != "server":
                self._set_kind(number, "withdrawn")
        self._withdrawn_up_to = len(self.list)

    def withdraw_unlisted(self) -> None:
        """Only the first final list does so, which keeps the time linear."""
        for number, call in enumerate(self.list if self._final_lists == 1 else ()):
            if not call.listed_in:
                self._set_kind(number, "withdrawn")

    def mark_answered(self, call_id: str) -> None:
        if (number := self._by_id.get(clean(call_id))) is not None:
            self._set_kind(number, "server")

    def _may_be_copy(self, call: Call) -> bool:
        """Whether all that the call has so far is in its twin too."""
        twin = None if call.twin is None else self.list[call.twin]
        if twin is None or not twin.is_offered or twin.name != call.name:
            return False
        own, theirs = call.raw_arguments.data, twin.raw_arguments.data
        while call.matched < min(len(own), len(theirs)) and own[call.matched] == theirs[call.matched]:
            call.matched += 1
        return len(own) <= call.matched <= len(theirs)

    def _is_copy(self, call: Call) -> bool:
        twin_size = None if call.twin is None else len(self.list[call.twin].raw_arguments.data)
        return twin_size == len(call.raw_arguments.data) and self._may_be_copy(call)

    def judge(self, has_stopped: bool, was_cut_short: bool) -> None:
        """Drops the copies, and judges each call's arguments."""
        seen, copies = set(), []
        for number, call in enumerate(self.list):
            if call.is_offered:
                essence = call.id, call.name, bytes(call.raw_arguments.data)
                if (call.id and essence in seen) or (not has_stopped and self._may_be_copy(call)):
                    copies.append(number)
                seen.add(essence)
        for number in copies:
            self._set_kind(number, "withdrawn")
        for call in self.list:
            call.judge((call.is_closed or has_stopped) and not (was_cut_short and call is self.list[-1]))

    def leave_current(self) -> None:
        """A finish reason has come, so the current call is left too."""
        self._left = self.current

    def send(self, choice: int, is_end: bool, deltas: deque[Delta]) -> None:
        """At the end, the calls must have been judged. Before it, only two of them can have news."""
        news: builtins.list[tuple[int | None, bool]] = (
            [(number, True) for number in range(len(self.list))]
            if is_end
            else [(self._left, True), (self.current, False)]
        )
        self._left = None
        for number, is_left in news:
            if number is not None and (delta := self._delta(number, choice, is_left, is_end)):
                deltas.append(delta)

    def _delta(self, number: int, choice: int, is_left: bool, is_end: bool) -> Delta | None:
        call = self.list[number]
        is_over = is_left or call.is_closed
        if not is_end and call.sent == "nothing" and self._may_be_copy(call):
            if is_over and self._is_copy(call):
                self._set_kind(number, "withdrawn")
            return None
        if not call.is_offered or (call.kind == "built_in" and not is_end):
            return None
        is_finished = self._has_just_finished(call, is_over, is_end)
        text = call.raw_arguments.unsent(is_end)
        if not (is_finished or text or call.sent == "nothing"):
            return None
        call.is_valid |= is_finished
        call.sent = "finished" if is_finished else "name" if call.sent == "nothing" else call.sent
        finished = tool_call(call.state()) if is_finished else None
        return Delta("tool_call", text, choice, self._place_of(number), call.name, call.id or None, finished)

    def _has_just_finished(self, call: Call, is_over: bool, is_end: bool) -> bool:
        """Whether the call is now certain to be valid. A blank last call may yet turn out to be cut short."""
        if not call.name or call.sent == "finished" or (call.sent == "unparsed" and not is_end):
            return False
        if is_end:
            return call.is_valid
        if is_over and call.has_closed():
            call.sent = "unparsed"
            return call.is_object()
        return call.is_closed and call is not self.list[-1] and (call.kind == "custom" or call.is_blank())

    def _place_of(self, number: int) -> int:
        """A call's place among those that are offered."""
        counts = self._offered_before
        while len(counts) <= number:
            counts.append(counts[-1] + self.list[len(counts) - 1].is_offered if counts else 0)
        return counts[number]
