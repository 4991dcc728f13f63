"""Lists the bad lines of plain records, and keeps them for whoever asks."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

from streamfold._errors import StreamfoldError
from streamfold._files.find import Log
from streamfold._noise.lines import UNWRAP, opens_document
from streamfold._tables.passes import FILE_FAULTS
from streamfold.cli.files import written_whole
from streamfold.cli.terminal import counted, one_line, tell

_MAX_WRAPPED_LINES = 20


def describe(error: StreamfoldError) -> str:
    return one_line(f"{error.path}:{error.line}: {error.args[0]}")


class BadLines:
    """An `on_error` that lists each error on standard error."""

    def __init__(self, rejects: BinaryIO | None = None) -> None:
        self._rejects, self.line_count, self.file_count = rejects, 0, 0
        self._wrapped_count = 0

    def __call__(self, error: StreamfoldError) -> None:
        if opens_document(error.record, error.line):
            raise ValueError(f"{error.path}: it begins as indented JSON, but its first record is no valid object")
        self._wrapped_count += UNWRAP in error.args[0]
        # Every line so far, from the first on: listing millions more would help nobody.
        if self._wrapped_count >= _MAX_WRAPPED_LINES and error.line == self.line_count + 1:
            raise ValueError(f"the lines of {error.path} have a logger's prefix; {UNWRAP}")
        self.count(error)
        tell(describe(error))
        if self._rejects:
            record = (error.record or b"").decode(errors="surrogateescape")
            reject = {"path": error.path, "line": error.line, "error": error.args[0], "record": record}
            self._rejects.write(json.dumps(reject).encode() + b"\n")

    def count(self, error: StreamfoldError) -> None:
        self.file_count += error.kind in FILE_FAULTS
        self.line_count += error.kind not in FILE_FAULTS

    def summary(self) -> str:
        """Empty if all was well."""
        lines = [counted(self.line_count, "bad line") + " left out"] * bool(self.line_count)
        return ", ".join(lines + [f"{counted(self.file_count, 'file')} not read to the end"] * bool(self.file_count))

    def exit_status(self) -> int:
        if summary := self.summary():
            sys.stdout.flush()
            tell(summary)
        return int(bool(summary))


@contextmanager
def bad_lines(rejects: str | None, inputs: list[Log]) -> Iterator[BadLines]:
    with written_whole(rejects, inputs) if rejects else nullcontext() as file:
        yield BadLines(file)
