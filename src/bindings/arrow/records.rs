//! The columns of plain records, as Arrow arrays.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, ListArray, NullArray, RecordBatch,
    RecordBatchOptions, StructArray, TimestampMicrosecondArray, cast::AsArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ToByteSlice};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};

use super::memory::packed;
use crate::table::{Column, Rows, Type};

pub fn field(name: String, kind: Type, mut children: Vec<Field>) -> Field {
    let data_type = match kind {
        Type::Null => DataType::Null,
        Type::Bool => DataType::Boolean,
        Type::Int => DataType::Int64,
        Type::Float => DataType::Float64,
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::String | Type::Json => DataType::LargeUtf8,
        Type::List => DataType::List(Arc::new(children.remove(0))),
        Type::Struct => DataType::Struct(children.into()),
    };
    Field::new(name, data_type, true)
}

/// How the columns of `Rows` make a table.
pub struct Columns {
    /// One for each path.
    fields: Fields,
    /// Whether the first is the record itself, whose own fields are then columns.
    is_whole: bool,
    schema: SchemaRef,
}

impl Columns {
    pub fn new(fields: Fields, is_whole: bool) -> Self {
        let (whole, others) = fields.split_at(usize::from(is_whole));
        let columns = whole.iter().flat_map(|field| children(field)).chain(others).cloned();
        Self { schema: Arc::new(Schema::new(Fields::from_iter(columns))), fields, is_whole }
    }

    pub fn batch(&self, rows: &mut Rows) -> RecordBatch {
        let (count, mut arrays) = rows.take(|count, columns| (count, self.arrays(columns)));
        if self.is_whole {
            arrays.splice(..1, arrays[0].as_struct().columns().to_vec());
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).expect("each has a cell in every row")
    }

    /// One for each path.
    fn arrays(&self, columns: &[Column]) -> Vec<ArrayRef> {
        let mut fields = Vec::from_iter(&self.fields);
        for index in 0..columns.len() {
            fields.extend(children(fields[index]));
        }
        let mut buffers = packed(&Vec::from_iter(columns.iter().flat_map(|column| [cell_bytes(column), &column.text])));
        // From the last column back, the arrays inside one are always the earliest of those that have been made.
        let mut made = VecDeque::new();
        for (column, field) in columns.iter().zip(fields).rev() {
            let inner = made.drain(..children(field).len()).rev().collect();
            let (text, cells) = buffers.pop().zip(buffers.pop()).expect("each column has both");
            made.push_back(array(column, field, cells, text, inner));
        }
        made.into_iter().rev().collect()
    }
}

fn children(field: &Field) -> &[Arc<Field>] {
    match field.data_type() {
        DataType::Struct(fields) => fields,
        DataType::List(items) => std::slice::from_ref(items),
        _ => &[],
    }
}

/// The cells, if Arrow takes them as they are.
fn cell_bytes(column: &Column) -> &[u8] {
    match column.kind {
        Type::String | Type::Json => column.cells.to_byte_slice(),
        Type::Int | Type::Float | Type::Timestamp => column.cells[1..].to_byte_slice(),
        Type::Null | Type::Bool | Type::List | Type::Struct => &[],
    }
}

fn array(column: &Column, field: &Field, cells: Buffer, text: Buffer, mut inner: Vec<ArrayRef>) -> ArrayRef {
    let count = column.rows();
    let nulls = (!column.nulls.is_empty()).then(|| {
        let valid = (0..count.div_ceil(64)).map(|index| (!column.nulls.get(index).unwrap_or(&0)).to_le());
        NullBuffer::new(BooleanBuffer::new(Buffer::from_iter(valid), 0, count))
    });
    match column.kind {
        Type::Null => Arc::new(NullArray::new(count)),
        Type::Bool => {
            Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(count, |row| column.cells[row + 1] != 0), nulls))
        }
        Type::Int => Arc::new(Int64Array::new(cells.into(), nulls)),
        Type::Float => Arc::new(Float64Array::new(cells.into(), nulls)),
        Type::Timestamp => Arc::new(TimestampMicrosecondArray::new(cells.into(), nulls).with_timezone("UTC")),
        Type::String | Type::Json => {
            // SAFETY: the cells start at zero and are lengths that the text had as it grew, each after a whole string,
            // and `Column::finish` has made those valid UTF-8. There is a bit for each row.
            Arc::new(unsafe { LargeStringArray::new_unchecked(OffsetBuffer::new_unchecked(cells.into()), text, nulls) })
        }
        Type::List => {
            let ends = OffsetBuffer::new(column.cells.iter().map(|&end| end as i32).collect());
            Arc::new(ListArray::new(children(field)[0].clone(), ends, inner.remove(0), nulls))
        }
        Type::Struct => {
            let array = StructArray::try_new_with_length(children(field).into(), inner, nulls, count);
            Arc::new(array.expect("each field has a cell in every row"))
        }
    }
}
