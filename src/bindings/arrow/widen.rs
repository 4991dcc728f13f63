//! Gives a batch the fields that only later records brought, as nulls.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray, new_null_array};
use arrow_schema::{DataType, Fields};
use pyo3::prelude::*;

use super::responses::Batch;

/// The batch with the schema of `model`, which must differ from its own only where it has nulls or nothing.
#[pyfunction]
pub fn widened(py: Python, batch: &Batch, model: &Batch) -> Batch {
    py.detach(|| {
        let (batch, schema) = (&batch.0, model.0.schema());
        let columns = widened_fields(batch.schema_ref().fields(), batch.columns(), schema.fields(), batch.num_rows());
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Batch(RecordBatch::try_new_with_options(schema, columns, &options).expect("each has its field's type"))
    })
}

fn widened_fields(own: &Fields, columns: &[ArrayRef], wanted: &Fields, count: usize) -> Vec<ArrayRef> {
    let by_name: HashMap<_, _> = own.iter().map(|field| field.name()).zip(columns).collect();
    let column = |field: &Arc<arrow_schema::Field>| match by_name.get(field.name()) {
        Some(column) => widened_array(column, field.data_type()),
        None => new_null_array(field.data_type(), count),
    };
    wanted.iter().map(column).collect()
}

fn widened_array(array: &ArrayRef, wanted: &DataType) -> ArrayRef {
    let nulls = array.nulls().cloned();
    match wanted {
        _ if array.data_type() == &DataType::Null => new_null_array(wanted, array.len()),
        DataType::Struct(fields) => {
            let columns = widened_fields(array.as_struct().fields(), array.as_struct().columns(), fields, array.len());
            Arc::new(StructArray::new(fields.clone(), columns, nulls))
        }
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::new(
                item.clone(),
                list.offsets().clone(),
                widened_array(list.values(), item.data_type()),
                nulls,
            ))
        }
        DataType::Map(entry, _) => {
            let entries = widened_array(&(Arc::new(array.as_map().entries().clone()) as _), entry.data_type());
            Arc::new(MapArray::new(
                entry.clone(),
                array.as_map().offsets().clone(),
                entries.as_struct().clone(),
                nulls,
                false,
            ))
        }
        _ => array.clone(),
    }
}
