//! A check that holds for any bytes: layouts and chunking change no survey and no column, and the schema of a
//! survey fits every record that the survey took. Tests and a fuzz target share it.

use super::{Column, LineReader, Rows, Schema, Shape, Sink, Stop, Survey, Type};
use crate::json::{Path, Picks};

/// Some that the seeds have, as do the records of a few letters that a fuzzer makes.
const PATHS: [&str; 6] = ["a", "a.b", "a.0", "message.content", "choices.0.delta", "created_at"];

fn faults<S: Sink>(reader: &mut LineReader<S>, data: &[u8], chunk_size: usize) -> Vec<Stop> {
    let mut stops = Vec::new();
    for (mut chunk, last) in data.chunks(chunk_size).map(|chunk| (chunk, false)).chain([(&[][..], true)]) {
        stops.extend(std::iter::from_fn(|| reader.read(&mut chunk, last)).take_while(|stop| *stop != Stop::Full));
    }
    stops
}

/// A rough stand-in for shared Python's choice of types.
fn schema_of(shapes: &[Shape], shape: usize, key: &[u8]) -> Schema {
    let Shape { seen, fields, items, .. } = &shapes[shape];
    let (kind, children) = match (seen & !1, items) {
        (0, _) => (Type::Null, Vec::new()),
        (2, _) => (Type::Bool, Vec::new()),
        (4, _) => (Type::Int, Vec::new()),
        (8 | 12, _) => (Type::Float, Vec::new()),
        (16, _) => (Type::String, Vec::new()),
        (32, &Some(items)) => (Type::List, vec![schema_of(shapes, items, b"")]),
        (64, _) => (Type::Struct, fields.slots().map(|(key, field)| schema_of(shapes, field, key)).collect()),
        _ => (Type::Json, Vec::new()),
    };
    Schema { key: key.to_vec(), kind, children }
}

fn describe(rows: usize, columns: &[Column]) -> String {
    let describe = |column: &Column| {
        let nulls = Vec::from_iter((0..column.rows().div_ceil(64)).map(|index| column.nulls.get(index).unwrap_or(&0)));
        format!("{:?}", (&column.cells, nulls, str::from_utf8(&column.text).expect("text has been mended")))
    };
    format!("{rows} {:?}", Vec::from_iter(columns.iter().map(describe)))
}

pub fn check_table(data: &[u8], chunk_size: usize, limit: usize) {
    let is_whole = chunk_size.is_multiple_of(2);
    let path = |text: &str| Path::new(&Vec::from_iter(text.split('.').map(Vec::from)), true);
    let paths = Vec::from_iter(is_whole.then(|| Path::new(&[], false)).into_iter().chain(PATHS.map(path)));
    let mut types = vec![None; paths.len()];
    types[paths.len() - 1] = Some(Type::Timestamp);

    let read_all = |chunk_size, has_layouts| {
        let mut survey = LineReader::new(Picks::cache(paths.clone()), Survey::new(types.clone(), is_whole), limit);
        survey.cache.allow_layouts(has_layouts);
        let refused = faults(&mut survey, data, chunk_size);
        let shapes = survey.sink.take();
        let mut schemas = Vec::from_iter((0..paths.len()).map(|path| schema_of(&shapes, path, b"")));
        schemas[paths.len() - 1].kind = Type::Timestamp;

        let mut rows = LineReader::new(Picks::cache(paths.clone()), Rows::new(&schemas, is_whole), limit);
        rows.cache.allow_layouts(has_layouts);
        assert_eq!(faults(&mut rows, data, chunk_size), refused);
        (refused, rows.sink.take(describe))
    };
    assert_eq!(read_all(chunk_size, true), read_all(usize::MAX, false));
}

#[test]
fn real_captures_agree() {
    let captures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/captures")).unwrap();
    for data in captures.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()) {
        let lines = String::from_utf8_lossy(&data).replace("data: ", "");
        for (chunk_size, limit) in [(1, 1 << 20), (700, 200), (1 << 20, 1 << 20)] {
            check_table(lines.as_bytes(), chunk_size, limit);
        }
    }
}
