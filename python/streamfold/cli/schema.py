"""`streamfold schema`: each path of plain records, with its type, how often it occurs, and an example."""

import json
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import streamfold
from streamfold._engine.tables import Column
from streamfold._files.scheduler import thread_count
from streamfold._tables import inference
from streamfold._tables.inference import Place
from streamfold._tables.ndjson import run_to_end
from streamfold._tables.passes import survey_pass
from streamfold._tables.types import type_of
from streamfold.cli.bad_lines import bad_lines
from streamfold.cli.files import add_path_arguments, logs_in, progress
from streamfold.cli.question import add_question_arguments, request_from
from streamfold.cli.terminal import as_json, counted, one_line

_FIELDS_SHOWN = 12
"""Of an object below the top, on a terminal."""


class _Row(NamedTuple):
    path: str
    kind: str = ""
    value_count: int = 0
    is_repeated: bool = False
    """Whether it stands in a list or under a map's `*`, and so may come many times in a record."""
    example: str = ""


def add_arguments(parser: ArgumentParser) -> None:
    add_path_arguments(parser, reads_pipe_by_default=True)
    parser.add_argument("--json", action="store_true", help="print the types, in the form that --types takes")
    parser.add_argument("--all", action="store_true", help="on a terminal too, list the rarest paths of large objects")
    add_question_arguments(parser)


def run(arguments: Namespace) -> int:
    logs, request = logs_in(arguments.paths), request_from(arguments, None)
    with bad_lines(arguments.rejects, logs) as bad, progress(logs) as advance:
        survey = survey_pass(streamfold._loaded, request, bad)
        deque(run_to_end(survey, logs, thread_count(arguments.threads), advance), 0)
    columns = request.top_columns(request.schema(surveys := survey.surveys()))
    if arguments.json:
        print(as_json({column.key: type_of(column) for column in columns}, 2))
    else:
        places = inference.keys_of_records([each[0][0] for each in surveys])
        lister = _Lister(folds=sys.stdout.isatty() and not arguments.all)
        listed = (column for column in columns if column.key in places)
        _print(
            [row for each in listed for row in lister.rows(each.key, places[each.key], each, False)], survey.row_count
        )
    return bad.exit_status()


class _Lister(NamedTuple):
    folds: bool

    def rows(self, path: str, place: Place, column: Column | None, is_repeated: bool) -> Iterator[_Row]:
        """`column` is `None` under a map whose keys are listed, where each key has the kind of its own values."""
        kind = (
            column.kind.replace("subset", "struct") if column else inference.kind_at(place).replace("struct", "object")
        )
        children = {child.key: child for child in column.children} if column else {}
        items, fields = inference.items_at(place), inference.fields_at(place)
        if kind == "list" and (item_kind := children[""].kind if column else inference.kind_at(items)) not in _NESTED:
            yield _Row(path, f"[{item_kind}]", inference.count_at(place), is_repeated, _example_at(items))
            return
        yield _Row(path, kind, inference.count_at(place), is_repeated, _example_at(place))
        if kind == "list":
            yield from self.rows(f"{path}.*", items, children.get(""), True)
        elif kind in _NESTED and fields is None:
            yield from self.rows(f"{path}.*", inference.values_at(place), children.get(""), True)
        elif kind in _NESTED and fields:
            if len(fields) > _FIELDS_SHOWN:
                fields = dict(sorted(fields.items(), key=lambda field: -inference.count_at(field[1])))
            shown = list(fields)[: _FIELDS_SHOWN if self.folds and len(fields) > _FIELDS_SHOWN + 1 else None]
            for key in shown:
                yield from self.rows(
                    f"{path}.{key}", fields[key], children.get(key) if kind == "struct" else None, is_repeated
                )
            if len(shown) < len(fields):
                yield _Row(f"{path}.… {len(fields) - len(shown):,} rarer keys: see --all")


_NESTED = ("list", "map", "struct", "subset", "object")


def _example_at(place: Place) -> str:
    example = min(((shape[2], shape[3]) for shape in place if shape[3]), default=((0, 0), b""))[1].decode(
        errors="ignore"
    )
    if not example.startswith('"'):
        return example
    # The start of a long string may end inside an escape.
    for text in (example, *(example[:end] + '…"' for end in range(len(example), 0, -1))):
        try:
            return json.dumps(json.loads(text), ensure_ascii=False)
        except ValueError:
            continue
    return ""


def _print(rows: list[_Row], record_count: int) -> None:
    from rich.cells import cell_len, set_cell_size

    is_styled = sys.stdout.isatty()
    lines = [("Path", "Type", "Records", "", "Example")]
    for row in rows:
        share = "values" if row.is_repeated else _share(row.value_count, record_count)
        figures = (f"{row.value_count:,}", share) if row.kind else ("", "")
        lines.append((one_line(row.path), row.kind, *figures, one_line(row.example)))
    widths = [max(cell_len(line[cell]) for line in lines) for cell in range(4)]
    if is_styled:
        widths[0] = min(widths[0], max(shutil.get_terminal_size().columns // 2, 24))
    for number, (path, kind, count, share, example) in enumerate(lines):
        # The rows above show how a long path begins.
        while cell_len(path) > widths[0] and (rest := path.removeprefix("…").partition(".")[2]):
            path = "…" + rest
        padded = path + " " * (widths[0] - cell_len(path))
        start = f"{padded}  {kind:{widths[1]}}  {count:>{widths[2]}} {share:>{widths[3]}}  "
        if is_styled and cell_len(example) > (room := max(shutil.get_terminal_size().columns - cell_len(start), 12)):
            example = set_cell_size(example, room - 1) + "…"
        if is_styled:
            parent = path[: path.rfind(".") + 1]
            line = (
                f"\x1b[2m{parent}\x1b[0m{start[len(parent) :]}\x1b[2m{example}"
                if number
                else f"\x1b[1m{start}{example}"
            )
            print(f"{line}\x1b[0m")
        else:
            print((start + example).rstrip())
    print(f"\n{counted(record_count, 'record')}")


def _share(count: int, total: int) -> str:
    if count == total:
        return "100%"
    return "<1%" if 100 * count < total else f"{min(round(100 * count / total), 99)}%"
