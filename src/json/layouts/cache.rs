//! Reads records through a few remembered layouts, and through the full parser when none fits.

use super::layout::Layout;
use super::learn::{self, Pin};
use crate::json::tape::{Fills, Json, NO_FILLS, Parsed};

const MAX_LAYOUTS: usize = 24;
const MAX_CREDIT: i32 = 512;
const MISS_COST: i32 = 3;
const MAX_REST: u32 = 8192;

/// What a consumer works out once for a layout, and uses for every record that matches it.
pub trait Plan: Default {
    /// What a hit saves, where learning from a miss costs `MISS_COST`.
    const HIT_GAIN: i32;

    /// Plans for a record that was parsed in full, pinning every node that the plan relies on.
    fn prepare(&mut self, json: &Json, pins: &mut Vec<Pin>);
    /// The plan to keep with the record's layout, now and whenever it gets more holes.
    fn for_layout(&self) -> Self;
}

struct Entry<P> {
    layout: Layout,
    outline: u64,
    pins: Vec<Pin>,
    plan: P,
    /// The layouts that followed this one, the likelier first.
    successors: [usize; 2],
    last_used: u64,
}

pub struct Cache<P> {
    entries: Vec<Entry<P>>,
    latest: usize,
    clock: u64,
    fills: Box<Fills>,
    parsed: Parsed,
    plan: P,
    pins: Vec<Pin>,
    /// Hits earn it and misses spend it. When it runs out, layouts rest for ever longer.
    credit: i32,
    rest: u32,
    next_rest: u32,
}

impl<P: Plan> Default for Cache<P> {
    fn default() -> Self {
        Self::with_plan(P::default())
    }
}

impl<P: Plan> Cache<P> {
    /// For a plan that has settings.
    pub fn with_plan(plan: P) -> Self {
        Self {
            entries: Vec::new(),
            latest: 0,
            clock: 0,
            fills: Box::new(NO_FILLS),
            parsed: Parsed::default(),
            plan,
            pins: Vec::new(),
            credit: MAX_CREDIT,
            rest: 0,
            next_rest: 32,
        }
    }

    /// The plans of all the layouts.
    pub fn plans(&self) -> impl Iterator<Item = &P> {
        self.entries.iter().map(|entry| &entry.plan)
    }

    pub fn plans_mut(&mut self) -> impl Iterator<Item = &mut P> {
        self.entries.iter_mut().map(|entry| &mut entry.plan)
    }

    /// Always uses the full parser: what layouts are tested against.
    pub fn without_layouts() -> Self {
        Self { rest: u32::MAX, ..Self::default() }
    }

    pub fn allow_layouts(&mut self, is_allowed: bool) {
        self.rest = if is_allowed { 0 } else { u32::MAX };
    }

    /// Readies a used cache for another input, dropping what a huge record made it allocate, and its plan's settings with that.
    pub fn refresh(&mut self) {
        if self.parsed.0.capacity() > 1 << 16 {
            *self = Self::default();
        }
        (self.credit, self.rest, self.next_rest) = (MAX_CREDIT, 0, 32);
    }

    /// Reads the value that `bytes` start with. They must be fewer than 4 GiB.
    #[inline(always)]
    pub fn read<'a>(&'a mut self, bytes: &'a [u8], may_span_lines: bool) -> Option<(Json<'a>, &'a mut P)> {
        // Both ways end in one expression, so the value is built in place; merging two would copy it.
        let (tape, fills, steps, plan, (len, is_multiline), from_layout) = match self.find_layout(bytes) {
            Some(len) => {
                self.credit = MAX_CREDIT.min(self.credit + P::HIT_GAIN);
                self.clock += 1;
                let Entry { layout, plan, last_used, .. } = &mut self.entries[self.latest];
                *last_used = self.clock;
                (&layout.tape[..], &*self.fills, &layout.steps[..], plan, (len, false), true)
            }
            None => {
                let extent = self.read_in_full(bytes, may_span_lines)?;
                (&self.parsed.0[..], &NO_FILLS, &[][..], &mut self.plan, extent, false)
            }
        };
        Some((Json { bytes, tape, fills, steps, len, is_multiline, from_layout }, plan))
    }

    #[inline(always)]
    fn find_layout(&mut self, bytes: &[u8]) -> Option<usize> {
        let likely = self.entries.get(self.latest).filter(|_| self.rest == 0)?.successors[0];
        match self.entries[likely].layout.matches(bytes, &mut self.fills) {
            None => self.search_layouts(bytes),
            found => {
                self.latest = likely;
                found
            }
        }
    }

    #[inline(never)]
    fn search_layouts(&mut self, bytes: &[u8]) -> Option<usize> {
        let [likely, second] = self.entries[self.latest].successors;
        let others = (0..self.entries.len()).filter(|&index| index != second);
        for index in std::iter::once(second).chain(others).filter(|&index| index != likely) {
            if let Some(len) = self.entries[index].layout.matches(bytes, &mut self.fills) {
                // A layout that repeats stays its own best guess, whatever ends the run.
                let repeats = likely == self.latest;
                self.entries[self.latest].successors = if repeats { [likely, index] } else { [index, likely] };
                self.latest = index;
                return Some(len);
            }
        }
        None
    }

    #[inline(never)]
    fn read_in_full(&mut self, bytes: &[u8], may_span_lines: bool) -> Option<(usize, bool)> {
        let json = self.parsed.prefix(bytes, may_span_lines)?;
        self.pins.clear();
        self.plan.prepare(&json, &mut self.pins);
        let extent = (json.len, json.is_multiline);
        if self.rest > 0 {
            self.rest -= 1;
            return Some(extent);
        }
        if learn::is_learnable(&json) {
            self.latest = remember(&mut self.entries, &json, &self.plan, &self.pins);
            self.entries[self.latest].last_used = self.clock;
        }
        self.count_miss();
        Some(extent)
    }

    /// Notes that the next record is unlikely to have the latest one's layout.
    #[inline(always)]
    pub fn expect_change(&mut self) {
        if let Some(Entry { successors, .. }) =
            self.entries.get_mut(self.latest).filter(|entry| entry.successors[0] == self.latest)
        {
            successors.swap(0, 1);
        }
    }

    fn count_miss(&mut self) {
        if self.credit == MAX_CREDIT {
            self.next_rest = 32;
        }
        self.credit -= MISS_COST;
        if self.credit < 0 {
            (self.credit, self.rest) = (MAX_CREDIT / 8, self.next_rest);
            self.next_rest = MAX_REST.min(self.next_rest * 2);
        }
    }

    /// Notes that a layout matched the latest record, but did not pay.
    pub fn count_waste(&mut self) {
        self.credit -= P::HIT_GAIN;
        self.count_miss();
    }

    /// Whether layouts rest, in which case the caller reads the next record by itself.
    #[inline(always)]
    pub fn rests(&mut self) -> bool {
        self.rest.checked_sub(1).map(|rest| self.rest = rest).is_some()
    }
}

/// Widens a layout to fit the record, or else learns a new one. Returns its index.
fn remember<P: Plan>(entries: &mut Vec<Entry<P>>, json: &Json, plan: &P, pins: &[Pin]) -> usize {
    let (outline, is_crowded) = (learn::outline(json), entries.len() >= MAX_LAYOUTS / 2);
    for (index, entry) in entries.iter_mut().enumerate() {
        if entry.outline == outline && learn::widen(&mut entry.layout, &entry.pins, json, is_crowded) {
            entry.plan = entry.plan.for_layout();
            return index;
        }
    }
    let stalest = (0..entries.len()).min_by_key(|&index| entries[index].last_used);
    let index = stalest.filter(|_| entries.len() == MAX_LAYOUTS).unwrap_or(entries.len());
    let pins = (0..json.tape.len()).map(|id| pins.get(id).copied().unwrap_or(Pin::Free)).collect();
    let entry = Entry {
        layout: Layout::new(json),
        outline,
        pins,
        plan: plan.for_layout(),
        successors: [index; 2],
        last_used: 0,
    };
    match entries.get_mut(index) {
        Some(stale) => *stale = entry,
        None => entries.push(entry),
    }
    index
}
