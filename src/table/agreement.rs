//! Checks that hold for any bytes: layouts and chunking change no survey, column, match or frame, and the schema of a
//! survey fits every record that the survey took. Tests and fuzz targets share them.

use super::{Column, Output, Reader, Rows, Schema, Shape, Stop, Survey, Type};
use crate::framing::{Carry, Documents, Position};
use crate::json::{Parsed, Path, items};
use crate::query::{Condition, Field, Filter, Number, OneOf, Operand, Test};
use crate::unwrap::Unwrapper;

/// Some that the seeds have, as do the records of a few letters that a fuzzer makes.
const PATHS: [&str; 6] = ["a", "a.b", "a.0", "message.content", "choices.0.delta", "created_at"];

fn chunks(data: &[u8], chunk_size: usize) -> impl Iterator<Item = (&[u8], bool)> {
    data.chunks(chunk_size).map(|chunk| (chunk, false)).chain([(&[][..], true)])
}

fn faults(reader: &mut Reader, data: &[u8], chunk_size: usize) -> Vec<Stop> {
    let mut stops = Vec::new();
    for (mut chunk, last) in chunks(data, chunk_size) {
        stops.extend(std::iter::from_fn(|| reader.read(&mut chunk, last)).take_while(|stop| *stop != Stop::Full));
    }
    stops
}

fn leaf(kind: Type) -> Schema {
    Schema { key: Vec::new(), kind, children: Vec::new() }
}

/// A rough stand-in for shared Python's choice of types.
fn schema_of(shapes: &[Shape], shape: usize, key: &[u8]) -> Schema {
    let Shape { seen, fields, items, values, .. } = &shapes[shape];
    let (kind, children) = match (seen & !1, items) {
        (0, _) => (Type::Null, Vec::new()),
        (2, _) => (Type::Bool, Vec::new()),
        (4, _) => (Type::Int, Vec::new()),
        (8 | 12, _) => (Type::Float, Vec::new()),
        (16, _) => (Type::String, Vec::new()),
        (32, &Some(items)) => (Type::List, vec![schema_of(shapes, items, b"")]),
        (64, _) if values.is_some() || key.len() % 2 == 1 => (Type::Map, vec![leaf(Type::String), leaf(Type::Text)]),
        (64, _) => (Type::Struct, fields.slots().map(|(key, field)| schema_of(shapes, field, key)).collect()),
        _ => (Type::Json, Vec::new()),
    };
    Schema { key: key.to_vec(), kind, children }
}

fn describe(rows: usize, columns: &[Column]) -> String {
    let describe = |column: &Column| {
        let is_null = |row: usize| column.nulls.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1);
        let cells = (0..column.rows()).map(|row| (is_null(row), column.cells[row + 1]));
        // A column of nulls has cells or none, by whether a refused record had a value there.
        let cells = Vec::from_iter(cells.chain(std::iter::repeat_n((true, 0), column.only_nulls)));
        format!("{cells:?} {:?}", str::from_utf8(&column.text).expect("text has been mended"))
    };
    format!("{rows} {:?}", Vec::from_iter(columns.iter().map(describe)))
}

fn fields() -> [Field; 6] {
    PATHS.map(|text| Field::Own(Path::new(&Vec::from_iter(text.split('.').map(Vec::from)), true)))
}

fn some_filter() -> Filter {
    let (mut values, mut parsed) = (OneOf::default(), Parsed::default());
    items(parsed.whole(br#"["a", "e", 1, 2.5, 1e30, true]"#).expect("it is JSON").token(0))
        .for_each(|item| values.add(item));
    let condition = |field, test, is_negated| Condition { field, test, is_negated };
    let order = |operand| Test::Order(operand, [false, true, true]);
    let alternatives = vec![
        vec![condition(0, Test::In(values.clone()), false)],
        vec![
            condition(0, Test::contains(values.clone()), false),
            condition(1, order(Operand::String(b"b".into())), true),
        ],
        vec![condition(2, order(Operand::Number(Number::Huge(b"-99999999999999999999".into()))), false)],
        vec![condition(3, Test::contains(values), false), condition(5, order(Operand::Time(1)), false)],
    ];
    Filter::new(&fields(), alternatives)
}

pub fn check_table(data: &[u8], chunk_size: usize, limit: usize, has_filter: bool) {
    let is_whole = chunk_size.is_multiple_of(2);
    let fields = Vec::from_iter(is_whole.then(|| Field::Own(Path::new(&[], false))).into_iter().chain(fields()));
    let last = fields.len() - 1;
    let read_all = |chunk_size, has_layouts| {
        let mut reader = Reader::new(&fields, has_filter.then(some_filter), is_whole, limit);
        reader.cache.allow_layouts(has_layouts);
        reader.filter.iter_mut().for_each(|filter| filter.cache.allow_layouts(has_layouts));
        let mut schemas = vec![leaf(Type::Ignored); fields.len()];
        schemas[last] = leaf(Type::Timestamp);
        reader.sinks.declared = Some(Rows::new(&schemas));
        reader.sinks.survey = Some(Survey::new(fields.iter().map(|field| field.path().is_empty()), 32));
        reader.begin(Some(0), u64::MAX);
        let refused = faults(&mut reader, data, chunk_size);
        let shapes = reader.sinks.survey.as_mut().expect("it has just been set").shapes();
        let counts = Vec::from_iter(shapes[..last].iter().map(|shape| shape.count));
        (0..last).for_each(|path| schemas[path] = schema_of(shapes, path, b""));
        reader.set_output(Output::Rows(Rows::new(&schemas)));
        reader.begin(None, u64::MAX);
        reader.start_at(Position::START, false);
        assert_eq!(faults(&mut reader, data, chunk_size), refused);
        let Output::Rows(rows) = reader.output() else { unreachable!() };
        (refused, counts, rows.take(describe))
    };
    assert_eq!(read_all(chunk_size, true), read_all(usize::MAX, false));
}

fn frames(data: &[u8], chunk_size: usize, mut step: impl FnMut(&[u8], bool, &mut Vec<u8>) -> usize) -> Vec<u8> {
    let (mut carry, mut out) = (Carry::default(), Vec::new());
    for (mut chunk, last) in chunks(data, chunk_size) {
        carry.run(&mut chunk, last, |data, last| (step(data, last, &mut out), None::<()>));
    }
    out
}

pub fn check_documents(data: &[u8], chunk_size: usize, limit: usize) {
    let read_all = |chunk_size| {
        let mut documents = Documents::new(limit);
        frames(data, chunk_size, |data, last, out| documents.step(data, last, out))
    };
    assert_eq!(read_all(chunk_size), read_all(usize::MAX));
}

pub fn check_unwrapping(data: &[u8], chunk_size: usize, limit: usize) {
    let read_all = |chunk_size| {
        let mut unwrapper = Unwrapper::new(limit, true);
        let mut out = frames(data, chunk_size, |data, last, out| unwrapper.step(data, last, out));
        unwrapper.close(&mut out);
        out
    };
    assert_eq!(read_all(chunk_size), read_all(usize::MAX));
}

#[test]
fn real_captures_agree() {
    let folder = |name| std::fs::read_dir(format!("{}/tests/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    for data in
        folder("captures").chain(folder("wrapped")).filter_map(|entry| std::fs::read(entry.unwrap().path()).ok())
    {
        let lines = String::from_utf8_lossy(&data).replace("data: ", "");
        for (chunk_size, limit) in [(1, 1 << 20), (700, 200), (1 << 20, 1 << 20)] {
            check_table(lines.as_bytes(), chunk_size, limit, false);
            check_table(lines.as_bytes(), chunk_size, limit, true);
            check_documents(lines.as_bytes(), chunk_size, limit);
            check_unwrapping(lines.as_bytes(), chunk_size, limit);
        }
    }
}
