//! A layout narrowed to one record and its framing: the holes that must not change are closed again.
//! Whatever matches the pattern matches the layout, so it has been validated in full.

use std::ops::Range;

use crate::json::hole::Hole;
use crate::json::scan;
use crate::json::tape::{Json, NodeId};
use crate::json::text;

const MAX_OPEN_HOLES: usize = 6;

#[derive(Clone, Copy)]
struct Step<'a> {
    /// The literal bytes before the hole.
    run: &'a [u8],
    hole: Hole,
}

pub struct Pattern<'a> {
    steps: [Step<'a>; MAX_OPEN_HOLES],
    count: usize,
    tail: &'a [u8],
    /// The steps whose holes hold the text and the time.
    text: usize,
    time: usize,
}

/// What repeated a pattern.
#[derive(Default)]
pub struct Repeats {
    pub count: u64,
    /// How many of them had text.
    pub filled: u64,
    /// Where the last one lies, and its time if that is a hole.
    pub last: Range<usize>,
    pub time: Option<Range<usize>>,
}

impl<'a> Pattern<'a> {
    /// `unit` holds the record from `start`. `None` unless `text` is a hole.
    #[inline]
    pub fn new(
        json: &Json,
        (unit, start): (&'a [u8], usize),
        (text, time): (NodeId, Option<NodeId>),
        is_fixed: impl Fn(NodeId) -> bool,
    ) -> Option<Self> {
        let steps = [Step { run: &[], hole: Hole::String }; MAX_OPEN_HOLES];
        let mut pattern = Self { steps, count: 0, tail: unit, text: usize::MAX, time: usize::MAX };
        let mut at = 0;
        for (step, [before, fill]) in json.steps.iter().zip(json.fills.array_windows()) {
            if matches!(step.hole, Hole::Any | Hole::Container) || is_fixed(step.node) {
                continue;
            }
            let run = &unit[at..start + (step.run.end as u32).wrapping_add(before.shift) as usize];
            *pattern.steps.get_mut(pattern.count)? = Step { run, hole: step.hole };
            pattern.text = if step.node == text { pattern.count } else { pattern.text };
            pattern.time = if Some(step.node) == time { pattern.count } else { pattern.time };
            pattern.count += 1;
            at = start + step.end.wrapping_add(fill.shift) as usize;
        }
        pattern.tail = &unit[at..];
        (pattern.text < pattern.count).then_some(pattern)
    }

    /// Reads the units that `bytes` start with, each shorter than `limit`, and appends their texts to `out`.
    /// `lead` passes over what must stand before each.
    #[inline(never)]
    pub fn read(
        &self,
        bytes: &[u8],
        lead: impl Fn(usize) -> Option<usize>,
        limit: usize,
        out: &mut Vec<u8>,
    ) -> Repeats {
        let (mut repeats, mut start) = (Repeats::default(), 0);
        let mut holes = [(0, 0, 0); MAX_OPEN_HOLES];
        while let Some(end) =
            lead(start).and_then(|at| self.matches(bytes, at, &mut holes)).filter(|end| end - start < limit)
        {
            let (from, to, flags) = holes[self.text];
            text::append(&bytes[from..], to - from - 1, flags, out);
            repeats.count += 1;
            repeats.filled += u64::from(to - from > 1);
            repeats.time = holes.get(self.time).map(|&(from, to, _)| from..to);
            (repeats.last, start) = (start..end, end);
        }
        // A string's hole starts after its quote.
        if let Some(time) =
            repeats.time.as_mut().filter(|_| matches!(self.steps[self.time].hole, Hole::String | Hole::FilledString))
        {
            time.start -= 1;
        }
        repeats
    }

    #[inline(always)]
    fn matches(&self, bytes: &[u8], mut at: usize, holes: &mut [(usize, usize, u8); MAX_OPEN_HOLES]) -> Option<usize> {
        for (step, hole) in self.steps.iter().zip(holes).take(self.count) {
            let start = scan::literal(bytes, at, step.run)?;
            let flags;
            (at, flags) = step.hole.scan_scalar(bytes, start)?;
            *hole = (start, at, flags);
        }
        scan::literal(bytes, at, self.tail)
    }
}
