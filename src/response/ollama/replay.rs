//! Ollama's records name no response, so chunks are taken to be one until a last record says which can be its own.
//! The chunks are kept, to be folded again if not all can.

use crate::formats::{Figure, Meaning, Reading, read_event};
use crate::framing::Position;
use crate::json::Cache;
use crate::records::{Action, Carrier, Record, Run};
use crate::response::{Fold, PendingNoise};
use crate::time;

const SPARE_MICROSECONDS: i64 = 100_000;
const STEADY_TOKENS: i64 = 3;

/// One record, or a run of them a line each.
#[derive(Clone, Default)]
struct Entry {
    start: usize,
    count: u64,
    at: Position,
    carrier: Carrier,
    /// Only its framing, which is not kept, may have said so.
    fails: bool,
    held_noise: Vec<PendingNoise>,
    follows_cut: bool,
}

#[derive(Default)]
pub struct ReplayBuffer {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    cache: Option<Box<Cache<Reading>>>,
}

impl ReplayBuffer {
    pub fn emptied(mut self: Box<Self>) -> Box<Self> {
        self.bytes.clear();
        self.entries.clear();
        self
    }

    /// Call it before the record is applied, while the noise before it is still pending.
    #[inline(always)]
    pub fn add(&mut self, record: &Record, held_noise: &[PendingNoise], was_overtaken: bool) {
        let is_glued = held_noise.iter().any(|held| held.noise.action == Action::Glued && !held.is_unowned);
        let (start, follows_cut, fails) = (self.bytes.len(), was_overtaken || is_glued, record.reading.fails);
        let (Record { at, carrier, .. }, held_noise) = (*record, held_noise.to_vec());
        self.entries.push(Entry { start, count: 1, at, carrier, fails, held_noise, follows_cut });
        self.bytes.extend_from_slice(record.source());
    }

    pub fn add_run(&mut self, run: &Run) {
        self.entries.push(Entry { start: self.bytes.len(), count: run.count, at: run.first, ..Entry::default() });
        self.bytes.extend_from_slice(run.bytes);
    }

    /// Gives each record an entry of its own, as reading them again needs.
    fn unpack(&mut self) {
        for entry in std::mem::take(&mut self.entries) {
            let starts = memchr::memchr_iter(b'\n', &self.bytes[entry.start..]).map(|end| end + 1);
            self.entries.extend((0..entry.count).zip(std::iter::once(0).chain(starts)).map(|(lines, skip)| {
                let at = Position { line: entry.at.line + lines, offset: entry.at.offset + skip as u64 };
                Entry { start: entry.start + skip, count: 1, at, ..entry.clone() }
            }));
        }
    }

    fn reread<T>(&mut self, index: usize, visit: impl FnOnce(&Record) -> T) -> T {
        let (&Entry { start, at, carrier, fails, .. }, cache) =
            (&self.entries[index], self.cache.get_or_insert_default());
        cache.allow_layouts(!fails);
        let (json, reading) = cache.read(&self.bytes[start..], true).expect("the record has been read before");
        let failing = fails.then(|| read_event(&json, b"error"));
        visit(&Record { json: &json, root: 0, reading: failing.as_ref().unwrap_or(reading), carrier, at })
    }

    /// The first entry that is the last record's own; `whole` has them all.
    pub fn own_start(&mut self, whole: &Fold) -> usize {
        let is_early = |(served, started): &(std::ops::Range<i64>, i64)| !served.contains(started);
        let Some((served, started)) = whole.window().zip(whole.started).filter(is_early) else { return 0 };
        self.unpack();
        let last = self.entries.len() - 1;
        let is_inside = |&index: &usize| self.reread(index, |one| one.time()).is_none_or(|at| served.contains(&at));
        let start = (0..last).find(is_inside).unwrap_or(last);
        if start == 0 || self.entries[start].follows_cut || whole.has_too_many_chunks() {
            return start;
        }
        let (mut tail, older_end) = (Fold::default(), self.reread(start - 1, |one| one.time()).unwrap_or(started));
        (start..=last).for_each(|index| self.reread(index, |record| tail.apply(record, u64::MAX, None)));
        let [load, prompt, generation] = [Figure::LoadSeconds, Figure::PromptSeconds, Figure::GenerationSeconds]
            .map(|figure| (whole.figures.or_zero(figure).min(1e9) * 1e6) as i64);
        let steady_gap = STEADY_TOKENS * generation / whole.chunk_count.max(1) as i64;
        match tail.started {
            Some(time) if (1..steady_gap.min(load + prompt)).contains(&(time - older_end)) => 0,
            Some(time) if older_end - started > time.saturating_sub(served.start) - load + SPARE_MICROSECONDS => start,
            _ if count_joins(whole, &tail, start == last) => 0,
            _ => start,
        }
    }

    /// The responses that the entries are: the earlier ones, and the last. That has the end of `whole`, if any.
    pub fn split(&mut self, mut whole: Box<Fold>) -> (Vec<Box<Fold>>, Box<Fold>) {
        let start = if whole.has_ended { self.own_start(&whole) } else { usize::MAX };
        let has_gaps = self.entries.iter().any(|entry| entry.follows_cut || !entry.held_noise.is_empty());
        if !has_gaps && matches!(start, 0 | usize::MAX) {
            return (Vec::new(), whole);
        }
        self.unpack();
        let (http_status, head, content_type) = (whole.http_status, whole.head, whole.content_type.clone());
        let first = Fold { http_status, head, content_type, label: whole.label.clone(), ..Fold::default() };
        let (mut pieces, mut piece) = (Vec::new(), Box::new(first));
        for index in 0..self.entries.len() {
            let Entry { mut held_noise, follows_cut, .. } = self.entries[index].clone();
            if index == 0 || index == start || index < start && follows_cut {
                (held_noise, piece.pending) =
                    held_noise.into_iter().partition(|held| is_own(held, index, start, &whole));
                if index > 0 || !piece.pending.is_empty() {
                    pieces.push(std::mem::take(&mut piece));
                    piece.label = whole.label.clone().filter(|_| index == 0);
                }
                piece.opening.is_doubted = index > 0 && !follows_cut;
            }
            piece.pending = held_noise;
            self.reread(index, |record| piece.apply(record, u64::MAX, None));
        }
        // What followed the last record, or failed the response without being one.
        piece.pending = std::mem::take(&mut whole.pending);
        if let Some(problem) = whole.problems.list.iter().find(|problem| problem.kind == "server_error") {
            piece.fail((problem.detail.clone(), whole.error_code.take()), problem.at);
        }
        (pieces, piece)
    }
}

/// Whether the count is that of all the chunks, and not of those in the window.
fn count_joins(whole: &Fold, tail: &Fold, is_tail_empty: bool) -> bool {
    let (all, own, lead) = (whole.chunk_count as f64, tail.chunk_count as f64, tail.lead_tokens());
    let chunks = whole.tokens() - f64::from(whole.choices.iter().any(|choice| choice.meaning == Meaning::Stop));
    let answers = |fold: &Fold| chunks == (fold.chunk_count - fold.thinking_count) as f64;
    let fits_answer = tail.thinking_count > 0 && answers(whole) && !answers(tail);
    let is_exact = chunks != own && (all == chunks || all == whole.tokens() || fits_answer);
    let lead_is = |from: f64, to: f64| lead.is_some_and(|lead| (from..to).contains(&lead));
    let has_room = chunks != own && lead_is(0.75 * (all - own) + 0.75, 3.0 * (all - own) + 16.0);
    is_exact && !(tail.calls().next().is_some() || lead_is(-2.0, 0.9 * (all - own) - 0.5))
        || !tail.vouches_for_start() && (has_room || is_tail_empty || whole.has_enough_chunks())
}

/// Whether noise just before the first chunk of a response was a part of it too.
fn is_own(held: &PendingNoise, index: usize, start: usize, whole: &Fold) -> bool {
    let time = time::known(time::timestamp(held.noise.time.as_bytes())).filter(|_| index == start);
    let has_every_token = whole.chunk_count as f64 >= whole.tokens() && whole.tokens() > 0.0;
    let may_be_chunk = index == start && held.noise.action != Action::Glued && !has_every_token;
    let by_kind = index == 0 && (may_be_chunk || !held.is_damage() || held.noise.key.is_some());
    time.zip(whole.window()).map_or(by_kind, |(time, served)| served.contains(&time))
}
