"""Logs as a Dask DataFrame, for more of them than one machine can read."""

from streamfold.dask._records import read_ndjson
from streamfold.dask._responses import read_responses

__all__ = ["read_ndjson", "read_responses"]
