"""What Windows does differently. Elsewhere each of these is the plain call, or nothing."""

import errno
import io
import os
import sys
from contextlib import nullcontext
from typing import IO, Any

CAN_SELECT_PIPES = sys.platform != "win32"
CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
"""What writing to a pipe gives once its reader has left."""

if sys.platform != "win32":
    open_shared = os.open

    def turn_to_append(descriptor: int) -> Any:
        return nullcontext()

    def cancel_reads(socket: int) -> None:
        """`shutdown` has woken them."""

    def is_terminal(file: IO[Any] | io.IOBase) -> bool:
        return file.isatty()

else:
    import ctypes
    import msvcrt
    import stat
    import threading
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateFileW.restype = wintypes.HANDLE
    _GENERIC_READ, _GENERIC_WRITE, _SHARE_ALL, _OPEN_EXISTING, _OPEN_ALWAYS = 1 << 31, 1 << 30, 7, 3, 4
    _EXCLUSIVE_LOCK = 2

    def open_shared(path: str, flags: int, mode: int = 0o666) -> int:
        """An opener for reading or appending, under which the file can still be renamed or removed."""
        if "\0" in (path := os.fsdecode(path)):
            raise ValueError("embedded null character")
        access, making = (_GENERIC_WRITE, _OPEN_ALWAYS) if flags & os.O_APPEND else (_GENERIC_READ, _OPEN_EXISTING)
        handle = _kernel.CreateFileW(path, wintypes.DWORD(access), _SHARE_ALL, None, making, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            if os.path.isdir(path):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
            raise OSError(error.errno, error.strerror, path, error.winerror)
        return msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)

    class _Overlapped(ctypes.Structure):
        _fields_ = (("status", ctypes.c_void_p * 2), ("offset", ctypes.c_uint64), ("event", wintypes.HANDLE))

    class _Turn:
        """Microsoft's runtime appends by seeking and then writing, so writers would overwrite each other.

        They lock a byte far past any file's end, which hinders no reader. A second wait for it on one handle would
        never end, so threads take turns first, and a finalizer that writes meanwhile does not wait at all.
        """

        def __init__(self, descriptor: int) -> None:
            self._descriptor, self._threads, self._depth = descriptor, threading.RLock(), 0

        def __enter__(self) -> None:
            self._threads.acquire()
            self._depth += 1
            try:
                if self._depth == 1 and not self._call(_kernel.LockFileEx, _EXCLUSIVE_LOCK):
                    raise ctypes.WinError(ctypes.get_last_error())
            except BaseException:
                self.__exit__()
                raise

        def __exit__(self, *exception: object) -> None:
            self._depth -= 1
            try:
                if not self._depth:
                    self._call(_kernel.UnlockFileEx)
            finally:
                self._threads.release()

        def _call(self, function: Any, *flags: int) -> bool:
            handle = wintypes.HANDLE(msvcrt.get_osfhandle(self._descriptor))
            return bool(function(handle, *flags, 0, 1, 0, ctypes.byref(_Overlapped(offset=2**62))))

    def turn_to_append(descriptor: int) -> Any:
        """A pipe or a device has no locks, and needs none."""
        return _Turn(descriptor) if stat.S_ISREG(os.fstat(descriptor).st_mode) else nullcontext()

    def cancel_reads(socket: int) -> None:
        """`shutdown` wakes no `recv` here."""
        _kernel.CancelIoEx(wintypes.HANDLE(socket), None)

    def is_terminal(file: IO[Any] | io.IOBase) -> bool:
        """`isatty` is true of every device, `NUL` among them."""
        if not file.isatty():
            return False
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(file.fileno()))
        return bool(_kernel.GetConsoleMode(handle, ctypes.byref(wintypes.DWORD())))
