//! Where records name no response, chunks are taken to be one response until a last record says which of
//! them can be its own. The chunks are kept, to be folded again if not all can.

use super::{Fold, PendingNoise, Span};
use crate::formats::{Figure, Reading, read_event};
use crate::framing::Position;
use crate::json::{Cache, Parsed};
use crate::records::{Action, Carrier, Record, Run};
use crate::time;

const SPARE_MICROSECONDS: i64 = 100_000;
const STEADY_TOKENS: i64 = 3;

/// One record, or a run of them a line each.
#[derive(Clone, Copy)]
struct Entry {
    start: usize,
    count: u64,
    at: Position,
    carrier: Carrier,
    /// Only its framing, which is not kept, may have said so.
    fails: bool,
}

/// What came between two chunks.
struct Gap {
    before_entry: usize,
    held_noise: Vec<PendingNoise>,
    /// Another response came and went in it.
    was_overtaken: bool,
}

#[derive(Default)]
pub struct ReplayBuffer {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    gaps: Vec<Gap>,
    count: usize,
}

impl ReplayBuffer {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
        self.gaps.clear();
        self.count = 0;
    }

    pub fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    /// Call it before the record is applied, while the noise before it is still pending.
    #[inline(always)]
    pub fn add(&mut self, record: &Record, held_noise: &[PendingNoise], was_overtaken: bool) {
        if was_overtaken || !held_noise.is_empty() {
            self.gaps.push(Gap { before_entry: self.count, held_noise: held_noise.to_vec(), was_overtaken });
        }
        self.push(record.json.source(), 1, record.at, record.carrier, record.reading.fails);
    }

    pub fn add_run(&mut self, run: &Run) {
        self.push(run.bytes, run.count, run.first, Carrier::Bare, false);
    }

    #[inline(always)]
    fn push(&mut self, bytes: &[u8], count: u64, at: Position, carrier: Carrier, fails: bool) {
        self.entries.push(Entry { start: self.bytes.len(), count, at, carrier, fails });
        self.bytes.extend_from_slice(bytes);
        self.count += count as usize;
    }

    /// Gives each record an entry of its own, as reading them again needs.
    fn unpack(&mut self) {
        for entry in std::mem::take(&mut self.entries) {
            let starts = memchr::memchr_iter(b'\n', &self.bytes[entry.start..]).map(|end| end + 1);
            self.entries.extend((0..entry.count).zip(std::iter::once(0).chain(starts)).map(|(lines, skip)| {
                let at = Position { line: entry.at.line + lines, offset: entry.at.offset + skip as u64 };
                Entry { start: entry.start + skip, count: 1, at, ..entry }
            }));
        }
    }

    fn reread<T>(&self, index: usize, cache: &mut Cache<Reading>, visit: impl FnOnce(&Record) -> T) -> T {
        let Entry { start, at, carrier, fails, .. } = self.entries[index];
        if fails {
            let mut parsed = Parsed::default();
            let json = parsed.prefix(&self.bytes[start..], true).expect("the record has been read before");
            return visit(&Record { json: &json, reading: &read_event(&json, b"error"), carrier, at });
        }
        let (json, reading) = cache.read(&self.bytes[start..], true).expect("the record has been read before");
        visit(&Record { json: &json, reading, carrier, at })
    }

    /// The first entry that is the last record's own; `whole` has them all. `replay.py` of the reference has the rule.
    pub fn own_start(&mut self, whole: &Fold, window: &Span, cache: &mut Cache<Reading>) -> usize {
        if whole.started.is_none_or(|time| window.contains(&time)) || self.count < 2 {
            return 0;
        }
        self.unpack();
        let last = self.entries.len() - 1;
        let mut is_inside =
            |index| self.reread(index, cache, |record| record.time()).is_none_or(|time| window.contains(&time));
        let start = (0..last).find(|&index| is_inside(index)).unwrap_or(last);
        if whole.has_too_many_chunks() {
            return start;
        }
        let mut tail = Fold::default();
        (start..=last).for_each(|index| self.reread(index, cache, |record| tail.apply(record, u64::MAX, None)));
        let is_exact = !whole.counts_exactly(tail.chunk_count)
            && (whole.counts_exactly(whole.chunk_count)
                || whole.exact_tokens() == Some(whole.chunk_count as f64)
                || tail.thinking_count > 0
                    && !whole.counts_exactly(tail.chunk_count - tail.thinking_count)
                    && whole.counts_exactly(whole.chunk_count - whole.thinking_count));
        let has_calls = tail.choices.iter().any(|choice| !choice.calls.list.is_empty());
        let older_end = self.reread(start.max(1) - 1, cache, |record| record.time());
        let microseconds = |figure| (whole.figures.get(figure).unwrap_or(0.0).min(1e9) * 1e6) as i64;
        let (load, prompt) = (microseconds(Figure::LoadSeconds), microseconds(Figure::PromptSeconds));
        let steady_gap = STEADY_TOKENS * microseconds(Figure::GenerationSeconds) / whole.chunk_count.max(1) as i64;
        if tail
            .started
            .zip(older_end)
            .is_some_and(|(time, end)| (1..steady_gap.min(load + prompt)).contains(&(time - end)))
        {
            return 0;
        }
        let older_span = older_end.zip(whole.started).map_or(0, |(last, first)| last - first);
        if tail.started.is_some_and(|time| older_span > time - window.start() - load + SPARE_MICROSECONDS) {
            return start;
        }
        let older_chunks = whole.chunk_count.saturating_sub(tail.chunk_count) as f64;
        let lead_fits = |lead| (0.75 * older_chunks + 0.75..3.0 * older_chunks + 16.0).contains(&lead);
        let has_room = !whole.counts_exactly(tail.chunk_count) && tail.lead_tokens().is_some_and(lead_fits);
        let began_on_time = tail.lead_tokens().is_some_and(|lead| (-2.0..0.9 * older_chunks - 0.5).contains(&lead));
        let is_one_response = is_exact && !(has_calls || began_on_time)
            || !tail.vouches_for_start() && (has_room || start == last || whole.has_enough_chunks());
        if is_one_response { 0 } else { start }
    }

    /// Folds the entries again, as the responses that they are. Those from `own_start` are one response.
    pub fn split(
        &mut self,
        mut whole: Box<Fold>,
        own_start: Option<usize>,
        cache: &mut Cache<Reading>,
    ) -> Vec<Box<Fold>> {
        self.unpack();
        let (http_status, head, content_type) = (whole.http_status, whole.head, whole.content_type.clone());
        let mut pieces = Vec::new();
        let mut piece = Box::new(Fold { http_status, head, content_type, ..Fold::default() });
        let mut gaps = self.gaps.iter().peekable();
        for index in 0..self.entries.len() {
            let gap = gaps.next_if(|gap| gap.before_entry == index);
            let (held_noise, was_overtaken) =
                gap.map_or((&[][..], false), |gap| (&gap.held_noise[..], gap.was_overtaken));
            let is_older = own_start.is_none_or(|start| index < start);
            let is_cut =
                was_overtaken || held_noise.iter().any(|held| held.noise.action == Action::Glued && !held.is_unowned);
            if own_start == Some(index) || is_older && (is_cut || index == 0) {
                let is_own = |held: &PendingNoise| {
                    !is_older && self.is_own(held, index, &whole) || index == 0 && !held.is_damage()
                };
                let own;
                (own, piece.pending) = held_noise.iter().cloned().partition(is_own);
                if index > 0 || !piece.pending.is_empty() {
                    pieces.push(std::mem::take(&mut piece));
                }
                piece.pending = own;
            } else if gap.is_some() {
                piece.pending = held_noise.to_vec();
            }
            self.reread(index, cache, |record| piece.apply(record, u64::MAX, None));
        }
        // What followed the last record, or failed the response without being one.
        piece.pending = std::mem::take(&mut whole.pending);
        if let Some(problem) = whole.problems.list.iter().find(|problem| problem.kind == "server_error") {
            piece.fail((problem.detail.clone(), whole.error_code.take()), problem.at);
        }
        piece.start.is_doubted = own_start.is_some_and(|start| start > 0);
        pieces.push(piece);
        pieces
    }

    /// Whether damage just before the first chunk of a response was a chunk of it too.
    fn is_own(&self, held: &PendingNoise, own_start: usize, whole: &Fold) -> bool {
        if let Some((time, window)) = time::known(time::timestamp(held.noise.time.as_bytes())).zip(whole.window()) {
            return window.contains(&time);
        }
        let has_every_token = whole.exact_tokens().is_some_and(|tokens| whole.chunk_count as f64 >= tokens);
        held.is_damage() && own_start == 0 && held.noise.action != Action::Glued && !has_every_token
    }
}
