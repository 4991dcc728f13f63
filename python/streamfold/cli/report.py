"""The account of a response, on a terminal."""

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from streamfold.cli.account import Account, Finding
from streamfold.cli.terminal import as_json, visible

_COLOURS = {"complete": "green", "truncated": "yellow", "malformed": "red", "error": "red", "warning": "yellow"}


class Reporter:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._count = 0

    def show(self, account: Account) -> None:
        self._count += 1
        if self._count > 1:
            self._console.print()
        status = (account.status, f"bold {_COLOURS[account.status]}")
        self._console.rule(Text.assemble((f"Response {self._count}: ", "bold"), status), align="left", style="dim")
        self._console.print(_grid([(Text(label, "dim"), Text(value)) for label, value in account.summary.items()]))
        if account.findings:
            self._section("Problems", _grid(list(map(_row, account.findings))))
        for kind, title, text in account.sections:
            self._section(title, Text(visible(text) or "(no arguments)", "dim" if kind == "thinking" else ""))
        if account.messages:
            self._heading("Next message")
        for message in account.messages:
            # Unwrapped, so that it can be copied.
            self._console.print(f"  {as_json(message)}", soft_wrap=True)

    def _heading(self, title: str) -> None:
        self._console.print(Text(f"\n{title}", "bold"))

    def _section(self, title: str, body: RenderableType) -> None:
        self._heading(title)
        # The indent keeps a model's text from passing for a part of the report.
        self._console.print(Padding(body, (0, 0, 0, 2), expand=False))


def _row(finding: Finding) -> tuple[Text, Text]:
    kind, severity, message, lines = finding
    place = f" [{kind}, line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}]"
    return Text(severity, _COLOURS.get(severity, "cyan")), Text.assemble(message, (place, "dim"))


def _grid(rows: list[tuple[Text, Text]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
