"""The public functions and classes, written once and bound to each engine."""

from streamfold._api.logs import LogApi
from streamfold._api.records import RecordsApi
from streamfold._api.response import ResponseApi


class Api(RecordsApi, ResponseApi, LogApi):
    """Its public methods are the package's functions."""
