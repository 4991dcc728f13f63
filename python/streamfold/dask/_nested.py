"""The dtype of lists, structs and maps in a Dask DataFrame.

pyarrow notes `str(dtype)` beside each column that it takes from pandas, and pandas cannot read a nested `ArrowDtype`'s
name again. So such a column breaks a shuffle, and Parquet files that have one. This dtype calls itself `object`, as
which any pandas reads it back, and is otherwise the same.
"""

from typing import Any

import pandas
import pyarrow
from dask.dataframe.dispatch import from_pyarrow_table_dispatch
from dask.dataframe.extensions import make_array_nonempty


class NestedDtype(pandas.ArrowDtype):  # type: ignore[misc]
    def __str__(self) -> str:
        return "object"

    def construct_array_type(self) -> type:
        return NestedArray

    def __from_arrow__(self, array: Any) -> NestedArray:
        return NestedArray(array.cast(self.pyarrow_dtype))


class NestedArray(pandas.arrays.ArrowExtensionArray):  # type: ignore[misc]
    @property
    def dtype(self) -> Any:
        return dtype_for(self._pa_array.type)


def dtype_for(arrow_type: Any) -> Any:
    return (NestedDtype if pyarrow.types.is_nested(arrow_type) else pandas.ArrowDtype)(arrow_type)


def _two_rows(dtype: NestedDtype) -> NestedArray:
    """Dask tries each operation on these, to learn the types of its result."""
    return NestedArray(pyarrow.nulls(2, dtype.pyarrow_dtype))


def _frame_after_shuffle(meta: Any, table: Any, **options: Any) -> Any:
    """Python objects would turn the integers beside a null into floats."""
    nested = {dtype.pyarrow_dtype: dtype for dtype in meta.dtypes if isinstance(dtype, NestedDtype)}
    return _usual_frame(meta, table, **({"types_mapper": nested.get} if nested else {}) | options)


# A worker runs this too, as it unpickles the dtype.
make_array_nonempty.register(NestedDtype, _two_rows)
_usual_frame = from_pyarrow_table_dispatch.dispatch(pandas.DataFrame)
from_pyarrow_table_dispatch.register(pandas.DataFrame, _frame_after_shuffle)
