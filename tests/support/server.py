"""A loopback HTTP server that misbehaves on request."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    steps: list
    """Bytes to send, or a function to call with the server's `stopping` event."""
    framing: str = "chunked"
    """`chunked`, `length` or `close`."""
    drops: bool = False
    """The socket is closed before the body has ended."""
    status: int = 200
    headers: tuple = (("Content-Type", "application/x-ndjson"),)


def stall(stopping):
    stopping.wait(30)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null"))
        reply = self.server.replies.pop(0)
        self._send_head(reply)
        for step in reply.steps:
            if callable(step):
                step(self.server.stopping)
            else:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(step), step) if reply.framing == "chunked" else step)
        self.close_connection = reply.drops or reply.framing == "close"
        if reply.framing == "chunked" and not reply.drops:
            self.wfile.write(b"0\r\n\r\n")

    def _send_head(self, reply):
        self.send_response(reply.status)
        for header in reply.headers:
            self.send_header(*header)
        if reply.framing == "length":
            size = sum(len(step) for step in reply.steps if not callable(step))
            self.send_header("Content-Length", size + reply.drops)
        else:
            self.send_header(
                *(("Connection", "close") if reply.framing == "close" else ("Transfer-Encoding", "chunked"))
            )
        self.end_headers()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def serving():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests, server.connections, server.stopping = [], [], 0, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
