"""Reads what is pasted into a terminal."""

import os
import sys


def read_paste() -> bytes:
    if sys.platform == "win32":
        print("Paste a stream, then press Ctrl-Z and Enter.", file=sys.stderr, flush=True)
        return sys.stdin.buffer.read()
    import termios

    # A terminal that edits lines drops whatever passes 4,096 bytes in one, or 1,024 on macOS.
    before = termios.tcgetattr(sys.stdin)
    raw = termios.tcgetattr(sys.stdin)
    raw[3] &= ~termios.ICANON
    raw[6][termios.VMIN], raw[6][termios.VTIME] = 1, 0
    termios.tcsetattr(sys.stdin, termios.TCSANOW, raw)
    pasted = bytearray()
    try:
        print("Paste a stream, then press Ctrl-D.", file=sys.stderr, flush=True)
        while not pasted.endswith(b"\x04") and (chunk := os.read(sys.stdin.fileno(), 65536)):
            pasted += chunk
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
    print(file=sys.stderr)
    return bytes(pasted).removesuffix(b"\x04")
