//! Feeds the lines of NDJSON to a survey or to columns.

use crate::framing::{Carry, Fault, Lines, Position, Step};
use crate::json::{Cache, Json, Picks};

pub trait Sink {
    /// What it works out once for a layout.
    type Steps;

    /// Takes in a whole record, and says how many of its bytes that had to parse again. If a value does not fit,
    /// it takes in nothing.
    fn add(&mut self, json: &Json, picks: &mut Picks<Self::Steps>) -> Option<usize>;
    fn is_full(&self) -> bool;
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    Full,
    Fault(Box<Fault>),
}

pub struct LineReader<S: Sink> {
    lines: Lines,
    carry: Carry,
    pub cache: Cache<Picks<S::Steps>>,
    pub sink: S,
}

impl<S: Sink> LineReader<S> {
    pub fn new(cache: Cache<Picks<S::Steps>>, sink: S, limit: usize) -> Self {
        Self { lines: Lines::new(limit), carry: Carry::default(), cache, sink }
    }

    /// Goes on at the start of another line, perhaps of another file, with the layouts learnt so far.
    pub fn start_at(&mut self, offset: u64) {
        self.lines.start_at(Position { line: 1, offset });
        self.carry = Carry::default();
    }

    /// How many line ends have been read since the start.
    pub fn line_count(&self) -> u64 {
        self.lines.at.line - 1
    }

    /// Reads until `chunk` is used up, or there is a reason to stop.
    pub fn read(&mut self, chunk: &mut &[u8], last: bool) -> Option<Stop> {
        let Self { lines, carry, cache, sink } = self;
        carry.run(chunk, last, |data, last| read_lines(lines, cache, sink, data, last))
    }
}

#[inline(never)]
fn read_lines<S: Sink>(
    lines: &mut Lines,
    cache: &mut Cache<Picks<S::Steps>>,
    sink: &mut S,
    data: &[u8],
    last: bool,
) -> Step<Stop> {
    let mut used = 0;
    while !sink.is_full() {
        let (length, result) = lines.step(
            &data[used..],
            last,
            #[inline(always)]
            |bytes: &[u8], is_trimmed| {
                let (json, picks) = cache.read(bytes, is_trimmed)?;
                // The framer may still refuse a value for what follows it, and a sink cannot take a record back.
                Lines::ends_after(bytes, json.len, is_trimmed).then(|| (json.len, sink.add(&json, picks)))
            },
        );
        used += length;
        match result {
            // When most of a record stands in holes for containers, it is quicker to parse it once in full.
            Some(Ok(Some(reread_bytes))) if reread_bytes > length / 2 => cache.count_waste(),
            Some(Ok(Some(_))) => {}
            Some(Ok(None)) => {
                return (used, Some(Stop::Fault(lines.refuse("unfit_value", &data[used - length..used]))));
            }
            Some(Err(fault)) => return (used, Some(Stop::Fault(fault))),
            None => return (used, None),
        }
    }
    (used, Some(Stop::Full))
}
