"""The Rust engine. `streamfold._engine.Engine` says what it offers."""

from typing import Any

def __getattr__(name: str) -> Any: ...
