"""Imports a package that only one of the extras installs."""

import importlib
from typing import Any

_EXTRAS = {"pyarrow": "parquet", "matplotlib": "plot", "dask": "dask", "fsspec": "dask", "pandas": "dask"}


def require(module: str) -> Any:
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        command = f'pip install ".[{_EXTRAS[package]}]"'
        message = f"this needs {error.name}, which is not installed. In streamfold's source folder, run: {command}"
        raise ModuleNotFoundError(message, name=error.name) from error
