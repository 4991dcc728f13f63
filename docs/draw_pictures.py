"""Draws report.svg and page.png from real captures: python docs/draw_pictures.py

It needs the dependency group `browser`, and Chromium.
"""

import re
import shutil
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console

import streamfold
from streamfold.cli.account import account_of
from streamfold.cli.report import Reporter
from streamfold.cli.web.server import Server

DOCS = Path(__file__).parent
CAPTURE = DOCS.parent / "tests/captures/ollama-chat-append-cut-then-whole.ndjson"


def draw_report() -> None:
    console = Console(record=True, width=100, markup=False, highlight=False)
    reporter = Reporter(console)
    for response in streamfold.iter_responses(CAPTURE):
        reporter.show(account_of(response))
    picture = console.export_svg(title="streamfold inspect", unique_id="report")
    # The picture must load no font from elsewhere.
    (DOCS / "report.svg").write_text(re.sub(r"(?s)@font-face \{.*?\}", "", picture), encoding="utf-8")


def draw_page() -> None:
    with Server(0) as server, sync_playwright() as driver:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(server.url)
        page.get_by_label("Stream").fill(CAPTURE.read_text(encoding="utf-8"))
        page.get_by_label("Stream").evaluate("area => { area.blur(); area.scrollTo(0, 0) }")
        page.get_by_text("Next message").wait_for()
        page.screenshot(path=DOCS / "page.png", full_page=True)
        server.shutdown()


draw_report()
draw_page()
