"""Values whose numbers keep their spelling, which `text` and `json` columns and the text outputs need."""

import json
from typing import Any

from streamfold._json import dumps


class Float(float):
    text: str

    def __new__(cls, text: str) -> Float:
        number = super().__new__(cls, text)
        number.text = text
        return number


class Integer(int):
    text: str

    def __new__(cls, text: str) -> Integer:
        number = super().__new__(cls, text)
        number.text = text
        return number


_decode = json.JSONDecoder(parse_float=Float, parse_int=Integer, parse_constant=Float).decode


def spelt(text: bytes) -> Any:
    """The text must have been validated."""
    return _decode(text.decode())


def json_of(value: Any) -> str:
    """Compact, with no more escapes than JSON needs."""
    if isinstance(value, Float | Integer):
        return value.text
    if not isinstance(value, list | dict):
        return dumps(value)
    if isinstance(value, list):
        return "[" + ",".join([json_of(item) for item in value]) + "]"
    return "{" + ",".join([f"{dumps(key)}:{json_of(item)}" for key, item in value.items()]) + "}"
