//! Arrow columns as Python values, for writing text without pyarrow.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_schema::DataType;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::responses::Batch;

type Values<'py> = Vec<Bound<'py, PyAny>>;

#[pyfunction]
pub fn batch_values<'py>(py: Python<'py>, batch: &Batch) -> PyResult<Vec<Values<'py>>> {
    batch.0.columns().iter().map(|column| values(py, column)).collect()
}

fn values<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Values<'py>> {
    let each = |value: &dyn Fn(usize) -> PyResult<Bound<'py, PyAny>>| {
        (0..array.len()).map(|row| if array.is_null(row) { Ok(py.None().into_bound(py)) } else { value(row) }).collect()
    };
    match array.data_type() {
        DataType::Null => Ok(vec![py.None().into_bound(py); array.len()]),
        DataType::Boolean => each(&|row| array.as_boolean().value(row).into_bound_py_any(py)),
        DataType::Int64 => each(&|row| array.as_primitive::<Int64Type>().value(row).into_bound_py_any(py)),
        DataType::Float64 => each(&|row| array.as_primitive::<Float64Type>().value(row).into_bound_py_any(py)),
        DataType::LargeUtf8 => each(&|row| array.as_string::<i64>().value(row).into_bound_py_any(py)),
        DataType::List(_) => {
            let (items, ends) = (values(py, array.as_list::<i32>().values())?, array.as_list::<i32>().offsets());
            each(&|row| items[ends[row] as usize..ends[row + 1] as usize].into_bound_py_any(py))
        }
        DataType::Struct(fields) => {
            let names: Vec<_> = fields.iter().map(|field| PyString::new(py, field.name())).collect();
            let columns: Vec<_> =
                array.as_struct().columns().iter().map(|field| values(py, field)).collect::<PyResult<_>>()?;
            each(&|row| {
                let dict = PyDict::new(py);
                names.iter().zip(&columns).try_for_each(|(name, column)| dict.set_item(name, &column[row]))?;
                Ok(dict.into_any())
            })
        }
        other => Err(PyTypeError::new_err(format!("a column of {other} has no plain values"))),
    }
}
