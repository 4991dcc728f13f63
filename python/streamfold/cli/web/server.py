"""Serves the page on loopback, to the page itself and to no other site."""

import json
import re
import socket
import sys
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib import resources
from socketserver import ThreadingTCPServer
from typing import Any

from streamfold.cli.web.upload import MAX_BYTES, TOO_LARGE, TooLargeError, document_for

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
    "/sample.ndjson": ("sample.ndjson", "text/plain"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LINGER_SECONDS = 2


class Server(ThreadingTCPServer):
    """Not an `HTTPServer`, which asks DNS for its own name as it starts."""

    daemon_threads = True
    # On Windows the same option would let two servers share a port.
    allow_reuse_address = sys.platform != "win32"
    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        port = self.server_address[1]
        self.url = f"http://127.0.0.1:{port}/"
        # A browser leaves out the default port.
        self.hosts = [f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")]


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        # The page drops a request as soon as its text is edited again.
        with suppress(ConnectionError):
            super().handle()

    def parse_request(self) -> bool:
        """Runs before every method's handler, so that none can miss the guards."""
        if not super().parse_request():
            return False
        # A site that points its own name at 127.0.0.1 still sends that name as the Host.
        host = ",".join(self.headers.get_all("Host", [])).lower()
        if host not in self.server.hosts:
            self._refuse(HTTPStatus.FORBIDDEN, f"The Host is not this server's. Open {self.server.url}")
        elif any(origin != f"http://{host}" for origin in self.headers.get_all("Origin", [])):
            self._refuse(HTTPStatus.FORBIDDEN, f"The Origin is not this server's. Open {self.server.url}")
        else:
            return True
        return False

    def do_GET(self) -> None:
        if file := _FILES.get(self.path.partition("?")[0]):
            name, content_type = file
            self._send(HTTPStatus.OK, content_type, (resources.files(__package__) / "static" / name).read_bytes())
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self.path != "/read":
            self._refuse(HTTPStatus.NOT_FOUND, "Send the stream to /read.")
        elif not re.fullmatch("[0-9]{1,18}", length):
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "Send the stream with a Content-Length.")
        elif int(length) > MAX_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)
        elif len(upload := self.rfile.read(int(length))) < int(length):
            self._refuse(HTTPStatus.BAD_REQUEST, "The upload stops before its Content-Length.")
        else:
            try:
                self._send(HTTPStatus.OK, "application/json", json.dumps(document_for(upload)).encode())
            except TooLargeError:
                self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)

    def _send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "text/plain", message.encode())
        # Closing with a body unread resets the connection, and a client that is still sending loses the answer.
        deadline = time.monotonic() + _LINGER_SECONDS
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(_LINGER_SECONDS)
            while self.connection.recv(2**20) and time.monotonic() < deadline:
                pass

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing about a request is kept, not even on the terminal."""
