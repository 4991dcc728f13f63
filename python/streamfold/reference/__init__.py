"""The pure-Python engine: the same functions, results and errors as `streamfold`, written to be read."""

from typing import TYPE_CHECKING, Any

import streamfold
from streamfold._api import Api
from streamfold._api.base import Feeder
from streamfold.reference import engine

if TYPE_CHECKING:
    from streamfold import *  # noqa: F403
else:
    ENGINE, __all__, _bound = "reference", streamfold.__all__, Api(engine)

    # Names are bound on first use: when the extension is missing, this is imported before `streamfold` has them.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        public = getattr(_bound if hasattr(_bound, name) else streamfold, name)
        if isinstance(public, type) and issubclass(public, Feeder):
            public = type(name, public.__bases__, {"__module__": __name__}, engine=engine)
        return globals().setdefault(name, public)
