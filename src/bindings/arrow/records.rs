//! The columns of plain records, as Arrow arrays.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, LargeStringArray, ListArray,
    MapArray, NullArray, RecordBatch, RecordBatchOptions, StructArray, TimestampMicrosecondArray, UInt64Array,
    new_null_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ToByteSlice};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};

use super::memory::packed;
use crate::table::{Column, Rows, Type};

/// A `table::Schema` with the names that Arrow gets.
pub struct NamedSchema {
    pub name: String,
    pub key: Vec<u8>,
    pub kind: Type,
    pub children: Vec<NamedSchema>,
}

/// How the columns of `Rows` make a table.
pub struct Columns {
    /// For each column of `Rows`, its field unless it is ignored, and how many columns it holds.
    fields: Vec<(Option<FieldRef>, usize)>,
    /// For each path, whether it leads to the record itself, whose own fields are then columns.
    are_records: Vec<bool>,
    schema: SchemaRef,
}

fn field(NamedSchema { name, kind, .. }: &NamedSchema, mut inner: Vec<FieldRef>) -> Option<FieldRef> {
    let data_type = match *kind {
        Type::Ignored => return None,
        Type::Null => DataType::Null,
        Type::Bool => DataType::Boolean,
        Type::Int => DataType::Int64,
        Type::Uint => DataType::UInt64,
        Type::Float => DataType::Float64,
        Type::Decimal(precision, scale) => DataType::Decimal128(precision, scale as i8),
        Type::Date => DataType::Date32,
        Type::Datetime => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::String | Type::Text | Type::Json => DataType::LargeUtf8,
        Type::List => DataType::List(inner.remove(0)),
        Type::Map => {
            inner[0] = Arc::new(Field::clone(&inner[0]).with_nullable(false));
            DataType::Map(Arc::new(Field::new_struct("entries", inner, false)), false)
        }
        Type::Struct | Type::Subset => DataType::Struct(inner.into()),
    };
    Some(Arc::new(Field::new(name, data_type, true)))
}

/// Makes something of each column, given what was made of those inside it, and gives the results for the paths.
/// Columns come level by level, so from the last one back, those inside one are always the earliest that are left.
fn inside_out<T>(
    child_counts: impl DoubleEndedIterator<Item = usize> + ExactSizeIterator,
    mut make: impl FnMut(usize, Vec<T>) -> Option<T>,
) -> impl Iterator<Item = Option<T>> {
    let mut made = VecDeque::new();
    for (index, count) in child_counts.enumerate().rev() {
        let inner = made.drain(..count).rev().flatten().collect();
        made.push_back(make(index, inner));
    }
    made.into_iter().rev()
}

impl Columns {
    pub fn new(schemas: Vec<NamedSchema>, are_records: &[bool]) -> Self {
        let (mut all, mut next) = (Vec::from_iter(&schemas), 0);
        while let Some(&schema) = all.get(next) {
            all.extend(&schema.children);
            next += 1;
        }
        let mut fields = Vec::from_iter(all.iter().map(|schema| (None, schema.children.len())));
        let top = inside_out(all.iter().map(|schema| schema.children.len()), |index, inner| {
            fields[index].0 = field(all[index], inner);
            fields[index].0.clone()
        });
        let columns = top.zip(are_records).flat_map(|(field, is_record)| match field {
            Some(field) if *is_record => struct_fields(&field).to_vec(),
            field => Vec::from_iter(field),
        });
        let schema = Arc::new(Schema::new(Fields::from_iter(columns)));
        Self { fields, are_records: are_records.to_vec(), schema }
    }

    pub fn batch(&self, rows: &mut Rows) -> RecordBatch {
        rows.take(|count, columns| {
            let mut buffers =
                packed(&Vec::from_iter(columns.iter().flat_map(|column| [cell_bytes(column), &column.text])));
            let mut null_arrays = HashMap::new();
            let top = inside_out(self.fields.iter().map(|field| field.1), |index, inner| {
                let (text, cells) = buffers.pop().zip(buffers.pop()).expect("each column has both");
                let (column, field) = (&columns[index], self.fields[index].0.as_ref()?);
                if column.only_nulls > 0 && !column.kind.is_nested() {
                    // In a sparse table most columns of a batch are so, and can share their memory.
                    let shared = null_arrays.entry((field.data_type(), column.only_nulls));
                    return Some(
                        shared.or_insert_with(|| new_null_array(field.data_type(), column.only_nulls)).clone(),
                    );
                }
                Some(array(column, field, cells, text, inner))
            });
            let arrays = top.zip(&self.are_records).flat_map(|(array, is_record)| match array {
                Some(array) if *is_record => array.as_struct().columns().to_vec(),
                array => Vec::from_iter(array),
            });
            let options = RecordBatchOptions::new().with_row_count(Some(count));
            RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect(), &options)
                .expect("each has a cell in every row")
        })
    }
}

pub fn struct_fields(field: &Field) -> &Fields {
    let DataType::Struct(fields) = field.data_type() else { unreachable!("it was made as a struct") };
    fields
}

/// The cells, if Arrow takes them as they are.
fn cell_bytes(column: &Column) -> &[u8] {
    match column.kind {
        Type::String | Type::Text | Type::Json => column.cells.to_byte_slice(),
        Type::Int | Type::Uint | Type::Float | Type::Datetime | Type::Timestamp => column.cells[1..].to_byte_slice(),
        _ => &[],
    }
}

fn array(column: &Column, field: &Field, cells: Buffer, text: Buffer, mut inner: Vec<ArrayRef>) -> ArrayRef {
    let (count, data_type) = (column.rows() + column.only_nulls, field.data_type());
    let nulls = (!column.nulls.is_empty()).then(|| {
        let valid = (0..count.div_ceil(64)).map(|index| (!column.nulls.get(index).unwrap_or(&0)).to_le());
        NullBuffer::new(BooleanBuffer::new(Buffer::from_iter(valid), 0, count))
    });
    let nulls = nulls.or_else(|| (column.only_nulls > 0).then(|| NullBuffer::new_null(count)));
    let ends = || match column.only_nulls {
        0 => OffsetBuffer::new(column.cells.iter().map(|&end| end as i32).collect()),
        _ => OffsetBuffer::new_zeroed(count),
    };
    match data_type {
        DataType::Boolean => {
            Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(count, |row| column.cells[row + 1] != 0), nulls))
        }
        DataType::Int64 => Arc::new(Int64Array::new(cells.into(), nulls)),
        DataType::UInt64 => Arc::new(UInt64Array::new(cells.into(), nulls)),
        DataType::Float64 => Arc::new(Float64Array::new(cells.into(), nulls)),
        DataType::Decimal128(..) => {
            let value = |&[start, end]: &[u64; 2]| column.text[start as usize..end as usize].as_array().copied();
            let values = column.cells.array_windows().map(|ends| value(ends).map_or(0, i128::from_ne_bytes));
            Arc::new(Decimal128Array::new(values.collect(), nulls).with_data_type(data_type.clone()))
        }
        DataType::Date32 => {
            Arc::new(Date32Array::new(column.cells[1..].iter().map(|&day| day as i32).collect(), nulls))
        }
        DataType::Timestamp(..) => {
            Arc::new(TimestampMicrosecondArray::new(cells.into(), nulls).with_data_type(data_type.clone()))
        }
        DataType::LargeUtf8 => {
            // SAFETY: the cells start at zero and are lengths that the text had as it grew, each after a whole string,
            // and `Column::finish` has made those valid UTF-8. There is a bit for each row.
            Arc::new(unsafe { LargeStringArray::new_unchecked(OffsetBuffer::new_unchecked(cells.into()), text, nulls) })
        }
        DataType::List(item) => Arc::new(ListArray::new(item.clone(), ends(), inner.remove(0), nulls)),
        DataType::Map(entry, _) => {
            let entries = StructArray::new(struct_fields(entry).clone(), inner, None);
            Arc::new(MapArray::new(entry.clone(), ends(), entries, nulls, false))
        }
        DataType::Struct(fields) => {
            let array = StructArray::try_new_with_length(fields.clone(), inner, nulls, count);
            Arc::new(array.expect("each field has a cell in every row"))
        }
        _ => Arc::new(NullArray::new(count)),
    }
}
