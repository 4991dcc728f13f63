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

from collections.abc import Iterator
from typing import Any

from streamfold._json import clean
from streamfold._response.state import tool_call
from streamfold._types import Delta
from streamfold.reference.formats.partial_arguments import PartialArguments
from streamfold.reference.formats.reading import CallKind, CallPiece
from streamfold.reference.formats.value import as_text
from streamfold.reference.framing.extent import Extent
from streamfold.reference.response.call import Call


class Calls(list[Call]):
    def __init__(self) -> None:
        self.by_key: dict[int | None, Call] = {}
        """Under `None` stands the current call."""
        self.left: Call | None = None
        """The call that was current until the latest piece, or when a finish reason came."""
        self._by_id: dict[str, Call] = {}
        self._final_lists = self._withdrawn_up_to = 0
        self._places = [0]
        """How many calls are offered before each, as far as that has been counted."""

    def add(self, piece: CallPiece) -> bool:
        """Tells whether the piece brought anything new."""
        # Some servers spell a missing id "null".
        call_id, name = clean("" if piece.id == "null" else piece.id or ""), clean(piece.name or "")
        has_arguments, is_listed = piece.arguments not in (None, ""), piece.place is not None
        if piece.place is not None:
            self._final_lists += piece.place == 0
            streamed = filter(None, (self._by_id.get(call_id), *self[piece.place : piece.place + 1]))
            found = next((one for one in streamed if one.listed_in != self._final_lists and one.name == name), None)
        else:
            found = None if piece.opens else self._find(piece, call_id, name)
        is_stray = has_arguments and not (found or piece.opens or name or is_listed)
        found = self[-1] if is_stray and self and not self[-1].has_closed() else found
        if not (found or piece.opens or call_id or name or has_arguments):
            return False
        if not found:
            self.append(Call(len(self), piece.kind))
        self._select(call := found or self[-1], piece.key)
        if is_listed or piece.kind == "server":
            self._set_kind(call, piece.kind)
        call.listed_in = self._final_lists if is_listed else call.listed_in
        if call_id not in ("", call.id) and (not call.id or piece.restates or is_listed):
            twin = None if (other := self._by_id.get(call_id)) is call else other
            call.twin = twin.twin if twin and twin.is_copy() else twin
            call.id, call.matched, self._by_id[call_id] = call_id, 0, call
        if not call.is_offered:
            del self._places[call.number + 1 :]
        if not call.name or not (call.arguments.data or call.is_closed):
            # A name may come again, grow, or come in pieces.
            call.name = name if name.startswith(call.name) else call.name + name
        call.namespace = call.namespace or clean(piece.namespace or "")
        call.arguments.add(as_text(piece.arguments) if has_arguments else "")
        return not is_listed and (has_arguments or not found)

    def _find(self, piece: CallPiece, call_id: str, name: str) -> Call | None:
        call, arguments = self.by_key.get(piece.key), piece.arguments
        opens_object = arguments.startswith("{") if isinstance(arguments, str) else arguments is not None
        if call and call_id and call.id not in ("", call_id):
            is_unfinished = call.arguments.data and call.kind != "custom" and not (call.has_closed() or opens_object)
            goes_on = name == call.name and not call.is_closed and (piece.restates or is_unfinished)
            call = self._by_id.get(call_id, call if goes_on else None)
        if not (call and name and call.name):
            return call
        if name == call.name:
            is_placeholder = call_id and call.arguments.data == b"{}" and as_text(arguments) != "{}"
            return None if opens_object and call.has_closed() and not is_placeholder else call
        is_part_of_name = (piece.key is not None or call.id) and not (call.arguments.data or call.is_closed)
        return call if (call.id if call_id else is_part_of_name) else None

    def _select(self, call: Call, key: int | None) -> None:
        self.left = None if self.by_key.get(None) is call else self.by_key.get(None)
        self.by_key[None] = self.by_key[key] = call

    def _set_kind(self, call: Call, kind: CallKind) -> None:
        if call.kind != kind:
            call.kind = kind
            del self._places[call.number + 1 :]

    def run(self, op: tuple[Any, ...]) -> bool:
        """Runs an operation on the calls that have come. Fails on partial arguments that have no place."""
        call = self.by_key.get(op[1] if op[0] in ("close_call", "drop_block") else None)
        match op:
            case "default_arguments", value if call:
                call.default_arguments += as_text(value)
            # Blank final arguments never replace sent ones.
            case "replace_arguments", value if call and not (call.arguments.data and _is_blank(as_text(value))):
                call.arguments.replace(as_text(value), everything=True)
                call.extent, call.matched = Extent(), 0
            case "partial_arguments", values if call:
                call.partial = call.partial or PartialArguments(call.arguments)
                return all(map(call.partial.add, values))
            case "close_call", key if call:
                self._select(call, key)
                call.close()
            # A call whose arguments show that it is unfinished stays, as invalid.
            case ("abandon_call",) if call and (call.kind == "custom" or call.has_closed()):
                self._set_kind(call, "withdrawn")
            case "drop_block", _ if call and not call.is_closed:
                self._set_kind(call, "withdrawn")
            case "call_answered", call_id if answered := self._by_id.get(clean(call_id)):
                self._set_kind(answered, "server")
            case ("withdraw_calls",):
                self._withdraw([call for call in self[self._withdrawn_up_to :] if call.kind != "server"])
                self._withdrawn_up_to = len(self)
            # Only the first final list withdraws, which keeps the time linear.
            case ("withdraw_unlisted_calls",) if self._final_lists == 1:
                self._withdraw([call for call in self if not call.listed_in])
        return op[:1] != ("partial_arguments",)

    def _withdraw(self, calls: list[Call]) -> None:
        for call in calls:
            self._set_kind(call, "withdrawn")

    def judge(self, has_stopped: bool, was_cut_short: bool) -> None:
        """Drops the copies, and judges each call's arguments."""
        essences = {call: (call.id or call, call.name, bytes(call.arguments.data)) for call in self if call.is_offered}
        firsts = {essence: call for call, essence in reversed(essences.items())}
        cut_copies = [] if has_stopped else [call for call in essences if call.may_be_copy()]
        self._withdraw(cut_copies + [call for call, essence in essences.items() if firsts[essence] is not call])
        for call in self:
            is_finished = (call.is_closed or has_stopped) and not (was_cut_short and call is self[-1])
            call.is_valid = is_finished if call.is_free() else call.is_object()

    def deltas(self, choice: int, is_end: bool) -> Iterator[Delta]:
        """At the end, the calls must have been judged. Before it, only two of them can have news."""
        current, left, self.left = self.by_key.get(None), self.left, None
        for call in self if is_end else filter(None, (left, current)):
            is_over = call is left or call.is_closed
            if not call.is_offered or (call.kind == "built_in" and not is_end):
                continue
            if not is_end and call.sent == "nothing" and call.may_be_copy():
                self._set_kind(call, "withdrawn" if is_over and call.is_copy() else call.kind)
                continue
            is_new, is_finished = call.sent == "nothing", call.finishes(is_over, is_end, call is self[-1])
            if (text := call.arguments.unsent(is_end)) or is_new or is_finished:
                call.is_valid |= is_finished
                call.sent = "finished" if is_finished else "name" if call.sent == "nothing" else call.sent
                while (counted := len(self._places)) <= call.number:
                    self._places.append(self._places[-1] + self[counted - 1].is_offered)
                finished = tool_call(call.state()) if is_finished else None
                yield Delta("tool_call", text, choice, self._places[call.number], call.name, call.id or None, finished)


def _is_blank(arguments: str) -> bool:
    return arguments.strip(" \t\r\n") in ("", "{}", "null")
