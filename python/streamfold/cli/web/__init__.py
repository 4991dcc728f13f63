"""`streamfold web`: a page to paste a stream into."""

import threading
import webbrowser
from argparse import ArgumentParser, Namespace

from streamfold.cli.web.server import Server


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(arguments: Namespace) -> int:
    try:
        server = Server(arguments.port)
    except (OSError, OverflowError) as error:
        raise ValueError(f"cannot serve on port {arguments.port} ({error}). Choose another with --port.") from error
    with server:
        print(f"The page is at {server.url} until you press Ctrl-C.", flush=True)
        if not arguments.no_browser:
            # A browser that runs in the terminal returns only when it is closed, and needs the page meanwhile.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    return 0
