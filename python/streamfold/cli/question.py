"""The options with which `filter`, `schema` and `convert --records` ask about plain records."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from streamfold._query import ORDERS, AnyOf, Test
from streamfold._tables.request import Request

_TEST = re.compile(
    r"\s*(?P<path>\S.*?)(?:\s*(?P<sign>==|!=|<=|>=|=|<|>)|\s+(?P<word>(?:not\s+)?(?:in|contains))(?=[\s\[]))\s*(?P<value>.*?)\s*",
    re.DOTALL,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EXAMPLES = """'level = error', 'http.status >= 500', 'msg contains timeout' or 'user in [1, 2]'"""


def add_question_arguments(parser: ArgumentParser, title: str = "choosing records") -> None:
    group = parser.add_argument_group(title)
    group.add_argument(
        "--where", type=_test, action="append", default=[], metavar="TEST", help=f"such as {_EXAMPLES}; all must hold"
    )
    group.add_argument("--limit", type=int, metavar="N", help="stop after the first N that match")
    group.add_argument(
        "--types", type=_types, metavar="FILE", help="a JSON file of types, as `schema --json` prints them"
    )
    add_unwrap_argument(group)
    group.add_argument("--rejects", metavar="FILE", help="also write each bad line there, as a JSON object")


def add_unwrap_argument(options: _ActionsContainer) -> None:
    meaning = "take off loggers' prefixes, and Docker's, CRI's and journald's wrappers"
    options.add_argument("--unwrap", action="store_true", help=meaning)


def has_question(arguments: Namespace) -> bool:
    return bool(arguments.where or arguments.unwrap or arguments.rejects) or (arguments.limit, arguments.types) != (
        None,
        None,
    )


def columns_in(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",")]


def request_from(arguments: Namespace, columns: Any) -> Request:
    return Request(columns, arguments.types, arguments.where, arguments.limit, arguments.unwrap)


def _types(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            types = json.load(file)
    except (OSError, ValueError, RecursionError) as error:
        raise ArgumentTypeError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not isinstance(types, dict):
        raise ArgumentTypeError(f'{path} must hold an object, such as {{"time": "timestamp"}}')
    return types


def _test(text: str) -> Test:
    if not (match := _TEST.fullmatch(text)) or not match["value"] or match["value"].startswith(("=", "~", ">")):
        raise ArgumentTypeError(f"{text!r} is no test such as {_EXAMPLES}")
    operator = "==" if match["sign"] == "=" else match["sign"] or " ".join(match["word"].split())
    spelling = value = match["value"]
    with suppress(ValueError, RecursionError):
        value = json.loads(spelling)
    if operator.endswith("in"):
        if not isinstance(value, list) or any(isinstance(item, list | dict) for item in value):
            raise ArgumentTypeError(f"""in takes a JSON list, as in 'level in ["warn", "error"]', not {spelling!r}""")
    elif operator in ORDERS:
        if isinstance(value, str) and _ISO_DATE.match(spelling):
            value = _time(spelling)
        elif isinstance(value, bool) or not isinstance(value, str | int | float):
            raise ArgumentTypeError(
                f"{operator} takes a number, a time or text, as in 'ms {operator} 250', not {spelling!r}"
            )
    elif isinstance(value, list | dict):
        raise ArgumentTypeError(
            f"{operator} takes one value, not {spelling!r}; for one of several use in, and quote text"
        )
    elif not isinstance(value, str) and value is not None:
        value = AnyOf([value, spelling])
    return match["path"], operator, value


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(re.sub(r" UTC$", "Z", text))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no time such as 2027-01-05 or 2027-01-05T10:00+01:00") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
