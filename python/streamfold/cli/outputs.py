"""Standard output and standard error, made to behave alike on every system and under `python -u`."""

import io
import os
import sys
from collections.abc import Buffer

from streamfold._io import system


class _Redirected(io.FileIO):
    def isatty(self) -> bool:
        return False

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno in system.CLOSED_PIPE:
                raise BrokenPipeError from error
            raise


def prepare() -> None:
    for name in ("stdout", "stderr"):
        output = getattr(sys, name)
        # It is `None` if it was closed, as by `>&-`. The exit status is then all that is wanted.
        if output is None:
            setattr(sys, name, open(os.devnull, "w", errors="backslashreplace"))  # noqa: SIM115
        elif output is getattr(sys, f"__{name}__") and not system.is_terminal(output):
            output.flush()
            # Without a buffer, a write that a full disk takes only in part would lose the rest in silence.
            buffer = io.BufferedWriter(_Redirected(output.fileno(), "w", closefd=False))
            is_prompt = name == "stderr" or output.write_through
            setattr(sys, name, io.TextIOWrapper(buffer, "utf-8", "backslashreplace", "\n", line_buffering=is_prompt))
        elif isinstance(output, io.TextIOWrapper):
            output.reconfigure(errors="backslashreplace")


def drop_unwritable() -> None:
    """Python flushes once more at exit, and would report a closed pipe or a full disk with a traceback."""
    for output in (sys.stdout, sys.stderr):
        try:
            output.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())
