//! Checks that hold for any bytes: layouts and chunking change no result. Tests and fuzz targets share them.

use std::fmt::Write;

use crate::formats::Reading;
use crate::framing::{Carry, Events, Position, Records, Step};
use crate::json::{Cache, Json, Kind, NodeId, Parsed, Parser, Pin, Plan, Validator, dump};
use crate::log::LogReader;
use crate::records::{Action, Noise, NoiseReader, RecordFinder};
use crate::response::{Fold, OneResponse, ResponseReader, Snapshot};

/// Pins nothing, so that every value may become a hole.
#[derive(Default)]
struct Loose;

impl Plan for Loose {
    const HIT_GAIN: i32 = 100;

    fn prepare(&mut self, _: &Json, _: &mut Vec<Pin>) {}

    fn for_layout(&self) -> Self {
        Self
    }
}

/// Each line through layouts, through the full parser and through the validator.
pub fn check_json(data: &[u8]) {
    let (mut cache, mut parsed) = (Cache::<Loose>::default(), Parsed::default());
    for start in std::iter::once(0).chain(memchr::memchr_iter(b'\n', data).map(|end| end + 1)) {
        let bytes = &data[start..];
        let full = parsed.prefix(bytes, false);
        let validated = Parser::new(bytes, Validator, false).value(0, 0);
        let quick = cache.read(bytes, false).map(|(json, _)| json);
        assert_eq!(validated.map(|(end, ())| end), full.map(|json| json.len));
        assert_eq!(quick.map(|json| json.len), full.map(|json| json.len));
        if let Some((quick, full)) = quick.zip(full) {
            check_node(&quick, 0, &full, 0);
            let mut dumped = Vec::new();
            dump(full.source(), &mut dumped);
            assert!(str::from_utf8(full.source()).is_ok() && !dumped.is_empty());
        }
    }
}

fn check_node(quick: &Json, id: NodeId, full: &Json, twin: NodeId) {
    assert_eq!(quick.span(id), full.span(twin));
    if quick.takes_any(id) {
        return;
    }
    let token = quick.token(id);
    assert_eq!(token.kind(), full.kind(twin));
    if matches!(token.kind(), Kind::Number | Kind::String) {
        assert_eq!(token.flags(), full.flags(twin));
    }
    if token.kind() == Kind::Number {
        let text = str::from_utf8(token.raw()).expect("a number is ASCII");
        let float: f64 = text.parse().expect("Rust reads every JSON number");
        assert!(token.float().to_bits() == float.to_bits() || float.is_nan());
        assert_eq!(token.integer(), text.parse().ok().filter(|&whole| whole != i64::MIN));
    }
    assert_eq!(quick.children(id).count(), full.children(twin).count());
    quick.children(id).zip(full.children(twin)).for_each(|(id, twin)| check_node(quick, id, full, twin));
}

/// A chunk size and a limit that any change to `data` picks anew, so that real streams serve as seeds.
pub fn settings_for(data: &[u8]) -> (usize, usize) {
    let sum = data.iter().fold(0_usize, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    (1 + sum / 16 % [3, 300, 3000, 1 << 20][sum % 4], 1 + sum / 1024 % [500, 1 << 20][usize::from(sum / 4 % 4 > 0)])
}

fn drive<T>(data: &[u8], chunk_size: usize, mut step: impl FnMut(&[u8], bool) -> Step<T>) -> Vec<T> {
    let (mut carry, mut results) = (Carry::default(), Vec::new());
    for (mut chunk, last) in data.chunks(chunk_size).map(|chunk| (chunk, false)).chain([(&[][..], true)]) {
        results.extend(std::iter::from_fn(|| carry.run(&mut chunk, last, &mut step)));
    }
    results
}

/// NDJSON, events and payloads: whole without layouts, against chunks with them.
pub fn check_framing(data: &[u8], chunk_size: usize, limit: usize) {
    let read_all = |chunk_size, mut cache: Cache<Loose>| {
        let mut read =
            |bytes: &[u8], spans| cache.read(bytes, spans).map(|(json, _)| (json.len, json.source().to_vec()));
        let (mut lines, mut events) =
            (Records::new(limit, Position::START, false), [false, true].map(|payloads| Events::new(limit, payloads)));
        let describe = |event: crate::framing::Event| {
            ([event.name, event.data.bytes(), event.id, event.retry].map(<[u8]>::to_vec), event.at)
        };
        (
            drive(data, chunk_size, |data, last| lines.step(data, last, |bytes: &[u8], spans, _| read(bytes, spans))),
            drive(data, chunk_size, |data, last| events[0].step(data, last, describe)),
            drive(data, chunk_size, |data, last| events[1].step_payload(data, last, &mut read)),
        )
    };
    assert_eq!(read_all(chunk_size, Cache::default()), read_all(usize::MAX, Cache::without_layouts()));
}

/// Stands in for Python's: it picks an action by the fragment's first byte, so that all are met.
struct AnyNoiseReader;

impl NoiseReader for AnyNoiseReader {
    fn read(&mut self, fragment: &[u8], _: Position, _: bool, _: bool) -> Option<Noise> {
        use Action::*;
        let action = [Skip, Head, SameHead, Error, Note, Text, Glued, Corrupt, Torn][usize::from(fragment[0]) % 9];
        Some(Noise { length: fragment.len(), action, kind: "damage".into(), detail: "200".into(), ..Noise::default() })
    }
}

fn describe(fold: &Fold) -> String {
    let counts = (
        fold.record_count,
        fold.chunk_count,
        fold.thinking_count,
        fold.has_repeated_id,
        fold.size,
        fold.usage(),
        fold.position(),
        fold.latest,
    );
    let names = (
        fold.status(),
        fold.format.map(|format| format.name),
        &fold.kept_records,
        &fold.id,
        &fold.model,
        &fold.error,
        &fold.last_record,
    );
    let mut text = format!("{:?}", (counts, names, fold.started, fold.last_time(), &fold.problems.list));
    for choice in &fold.choices {
        let calls: Vec<_> =
            choice.calls.list.iter().map(|call| (&call.id, &call.name, &call.arguments.bytes)).collect();
        let texts = choice.texts.each_ref().map(|text| text.clean());
        write!(text, "{:?}", (choice.index, texts, &choice.reason, &choice.kept, calls)).expect("a String takes it");
    }
    text
}

/// A log and a single response: whole without layouts, and so without runs, against chunks with them.
pub fn check_folding(data: &[u8], chunk_size: usize, limit: usize) {
    let read_all = |chunk_size, cache: fn() -> Cache<Reading>| {
        let finder = || RecordFinder::new(limit, Position::START, Box::new(cache()));
        let max_response_bytes = 8 * limit as u64;
        let mut log = LogReader::new(finder(), max_response_bytes, Default::default());
        let mut folds = drive(data, chunk_size, |data, last| log.step(data, last, &mut AnyNoiseReader));
        log.close(None);
        folds.extend(log.log.ready);

        let one = OneResponse::new(None, String::new(), false, [false; 2]);
        let mut one = ResponseReader { finder: finder(), one, max_response_bytes };
        drive(data, chunk_size, |data, last| match one.one.wants_input() {
            true => one.step(data, last, &mut AnyNoiseReader),
            false => (data.len(), None),
        });
        one.close(None);
        if let Snapshot::Concluded(fold) = one.one.snapshot() {
            folds.push(fold);
        }
        folds.iter().map(|fold| describe(fold)).collect::<Vec<_>>()
    };
    assert_eq!(read_all(chunk_size, Cache::default), read_all(usize::MAX, Cache::without_layouts));
}

#[test]
fn real_captures_agree() {
    let captures = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/captures")).unwrap();
    for data in captures.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()) {
        check_json(&data);
        for (chunk_size, limit) in [(1, 1 << 20), (700, 200), (usize::MAX, 1 << 20)] {
            check_framing(&data, chunk_size, limit);
            check_folding(&data, chunk_size, limit);
        }
    }
}
