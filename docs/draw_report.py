"""Draws the README's picture from a real capture: python docs/draw_report.py"""

import re
from pathlib import Path

from rich.console import Console

import streamfold
from streamfold.cli.report import Reporter

ROOT = Path(__file__).parent.parent

console = Console(record=True, width=100, markup=False, highlight=False)
reporter = Reporter(console)
for response in streamfold.iter_responses(ROOT / "tests/captures/ollama-chat-append-cut-then-whole.ndjson"):
    reporter.show(response)
picture = console.export_svg(title="streamfold inspect", unique_id="report")
# The picture must load no font from elsewhere.
(ROOT / "docs/report.svg").write_text(re.sub(r"(?s)@font-face \{.*?\}", "", picture), encoding="utf-8")
