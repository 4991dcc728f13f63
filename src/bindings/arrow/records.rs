//! The columns of plain records, as Arrow arrays. Their buffers are handed over, not copied.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, ListArray, NullArray, RecordBatch,
    RecordBatchOptions, StructArray, TimestampMicrosecondArray, cast::AsArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};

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
        let (count, parts) = rows.take(&Part);
        let mut arrays: Vec<_> = parts.into_iter().zip(&self.fields).map(|(part, field)| array(part, field)).collect();
        if self.is_whole {
            arrays.splice(..1, arrays[0].as_struct().columns().to_vec());
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).expect("each has a cell in every row")
    }
}

/// A column, with those inside it.
struct Part(Column, Vec<Part>);

fn children(field: &Field) -> &[Arc<Field>] {
    match field.data_type() {
        DataType::Struct(fields) => fields,
        DataType::List(items) => std::slice::from_ref(items),
        _ => &[],
    }
}

fn array(Part(column, parts): Part, field: &Field) -> ArrayRef {
    let (count, fields) = (column.rows(), children(field));
    let Column { kind, cells, nulls, text } = column;
    let mut inner: Vec<_> = parts.into_iter().zip(fields).map(|(part, field)| array(part, field)).collect();
    let nulls = (!nulls.is_empty()).then(|| {
        let valid = (0..count.div_ceil(64)).map(|index| (!nulls.get(index).unwrap_or(&0)).to_le());
        NullBuffer::new(BooleanBuffer::new(Buffer::from_iter(valid), 0, count))
    });
    let values = |cells: Vec<u64>| Buffer::from_vec(cells).slice(size_of::<u64>());
    match kind {
        Type::Null => Arc::new(NullArray::new(count)),
        Type::Bool => Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(count, |row| cells[row + 1] != 0), nulls)),
        Type::Int => Arc::new(Int64Array::new(values(cells).into(), nulls)),
        Type::Float => Arc::new(Float64Array::new(values(cells).into(), nulls)),
        Type::Timestamp => Arc::new(TimestampMicrosecondArray::new(values(cells).into(), nulls).with_timezone("UTC")),
        Type::String | Type::Json => {
            let ends = ScalarBuffer::from(Buffer::from_vec(cells));
            // SAFETY: the ends start at zero and are lengths that `text` had as it grew, each after a whole string,
            // and `Column::take` has made those valid UTF-8. There is a bit for each row.
            Arc::new(unsafe { LargeStringArray::new_unchecked(OffsetBuffer::new_unchecked(ends), text.into(), nulls) })
        }
        Type::List => {
            let ends = OffsetBuffer::new(cells.into_iter().map(|end| end as i32).collect());
            Arc::new(ListArray::new(fields[0].clone(), ends, inner.remove(0), nulls))
        }
        Type::Struct => {
            let array = StructArray::try_new_with_length(fields.into(), inner, nulls, count);
            Arc::new(array.expect("each field has a cell in every row"))
        }
    }
}
