"""A file that several writers append whole lines to, and that may be rotated at any time."""

import io
import os
import stat
from contextlib import suppress

from streamfold._io import system

_OWNER_ONLY = 0o600


class LogFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._file = self._open()
        self._status = os.fstat(self._file.fileno())
        self._turn = system.turn_to_append(self._file.fileno())
        self._is_line_torn = _ends_inside_line(self._path)

    @property
    def is_closed(self) -> bool:
        return self._file.closed

    def close(self) -> None:
        self._file.close()

    def append(self, line: bytes) -> None:
        """One call writes the line, so no other writer's can land inside it."""
        # Checked for each line, since logrotate compresses and removes a file right after it has renamed it.
        try:
            is_rotated = not os.path.samestat(os.stat(self._path), self._status)
        except OSError:
            is_rotated = True
        if is_rotated:
            self._follow_rotation()
        with self._turn:
            if self._is_line_torn:
                line, self._is_line_torn = b"\n" + line, False
            # Only a disk that fills up takes a part, and then the next call raises its error.
            while (written := self._file.write(line)) < len(line):
                line, self._is_line_torn = line[written:], True

    def _open(self) -> io.FileIO:
        file = io.FileIO(self._path, "a", opener=lambda path, flags: system.open_shared(path, flags, _OWNER_ONLY))
        mode = os.fstat(file.fileno()).st_mode
        if stat.S_ISREG(mode) and mode & 0o077:
            with suppress(PermissionError):  # it is another user's
                os.chmod(self._path, _OWNER_ONLY)
        return file

    def _follow_rotation(self) -> None:
        """Goes on in a new file. If none can be made, the old one still serves."""
        number = self._file.fileno()
        with suppress(OSError), self._open() as file, self._turn:
            # The descriptor keeps its number, so that other threads may be writing meanwhile.
            os.dup2(file.fileno(), number, inheritable=False)
            self._status = os.fstat(number)


def _ends_inside_line(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb", opener=system.open_shared) as file:
                file.seek(-1, os.SEEK_END)
                return file.read(1) != b"\n"
    return False
