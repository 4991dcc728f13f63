//! Reads records through remembered layouts, and through the full parser when none fits.
//!
//! The layout that followed the latest one before is tried first. If it does not match, the place and the byte
//! at which it differs look up a *detour* to the layout that such a record had last time, and so on.

use super::check::Difference;
use super::layout::Layout;
use super::learn::{self, Pin};
use crate::json::tape::{Fills, Json, NO_FILLS, Parsed};

/// So few layouts are all tried. With more than half as many, a part with another structure becomes a hole.
const FEW_LAYOUTS: usize = 24;
const DETOURS_A_LAYOUT: usize = 128;
const MAX_DETOURS_TAKEN: usize = 12;
const MISS_COST: i32 = 3;
const MAX_REST: u32 = 8192;
/// Each so many bytes of a record that a layout served badly cost one more miss, up to `MAX_WASTE`.
const WASTE_BYTES: usize = 512;
const MAX_WASTE: usize = 8;

/// What a consumer works out once for a layout, and uses for every record that matches it.
pub trait Plan: Default {
    /// What a hit saves, where learning from a miss costs `MISS_COST`.
    const HIT_GAIN: i32;
    const MAX_LAYOUTS: usize = FEW_LAYOUTS;

    /// Plans for a record that was parsed in full, pinning every node that the plan relies on.
    fn prepare(&mut self, json: &Json, pins: &mut Vec<Pin>);
    /// The plan to keep with the record's layout, now and whenever it gets more holes.
    fn for_layout(&self) -> Self;
}

struct Entry<P> {
    layout: Layout,
    pins: Vec<Pin>,
    plan: P,
    /// The layouts that followed this one, the likelier first.
    successors: [usize; 2],
    last_used: u64,
}

pub struct Cache<P> {
    entries: Vec<Entry<P>>,
    /// One for each entry.
    outlines: Vec<u64>,
    /// Entries, counted from 1.
    detours: Vec<u16>,
    /// The detour that the latest search lacked.
    dead_end: usize,
    latest: usize,
    /// The record before the latest had its layout too.
    has_repeated: bool,
    clock: u64,
    fills: Box<Fills>,
    parsed: Parsed,
    plan: P,
    pins: Vec<Pin>,
    /// Hits earn it and misses spend it. When it runs out, layouts rest for ever longer.
    credit: i32,
    rest: u32,
    next_rest: u32,
    has_wasted: bool,
    /// Whether each set of keys, at any depth, gets a layout of its own. Otherwise an object that varies is a hole.
    keeps_keys: bool,
}

impl<P: Plan> Default for Cache<P> {
    fn default() -> Self {
        Self::with_plan(P::default())
    }
}

impl<P: Plan> Cache<P> {
    /// Enough to learn every layout, and to widen each a few times.
    const MAX_CREDIT: i32 = 21 * P::MAX_LAYOUTS as i32;

    /// For a plan that has settings.
    pub fn with_plan(plan: P) -> Self {
        Self {
            entries: Vec::new(),
            outlines: Vec::new(),
            detours: Vec::new(),
            dead_end: 0,
            latest: 0,
            has_repeated: false,
            clock: 0,
            fills: Box::new(NO_FILLS),
            parsed: Parsed::default(),
            plan,
            pins: Vec::new(),
            credit: Self::MAX_CREDIT,
            rest: 0,
            next_rest: 32,
            has_wasted: false,
            keeps_keys: false,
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
        if self.parsed.0.capacity() > 1 << 16 || self.entries.len() > 8 * FEW_LAYOUTS || self.keeps_keys {
            *self = Self::default();
        }
        (self.credit, self.rest, self.next_rest) = (Self::MAX_CREDIT, 0, 32);
    }

    /// Reads the value that `bytes` start with. They must be fewer than 4 GiB.
    #[inline(always)]
    pub fn read<'a>(&'a mut self, bytes: &'a [u8], may_span_lines: bool) -> Option<(Json<'a>, &'a mut P)> {
        // Both ways end in one expression, so the value is built in place; merging two would copy it.
        let (tape, fills, steps, plan, (len, is_multiline), from_layout) = match self.find_layout(bytes) {
            Some(len) => {
                self.credit = Self::MAX_CREDIT.min(self.credit + P::HIT_GAIN);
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
            Err(difference) => self.search_layouts(bytes, difference),
            Ok(len) => {
                (self.has_repeated, self.latest) = (self.latest == likely, likely);
                Some(len)
            }
        }
    }

    #[inline(never)]
    fn search_layouts(&mut self, bytes: &[u8], difference: Difference) -> Option<usize> {
        let likely = self.entries[self.latest].successors[0];
        let (index, len) = self.take_detours(bytes, likely, difference).or_else(|| {
            let mut few = self.entries.iter().enumerate().take_while(|_| self.entries.len() <= FEW_LAYOUTS);
            let found =
                few.find_map(|(index, entry)| Some((index, entry.layout.matches(bytes, &mut self.fills).ok()?)))?;
            self.detours[self.dead_end] = found.0 as u16 + 1;
            Some(found)
        })?;
        self.follow_with(index);
        Some(len)
    }

    fn take_detours(&mut self, bytes: &[u8], mut index: usize, mut difference: Difference) -> Option<(usize, usize)> {
        let (mut first_detour, mut has_met_first) = (None, false);
        for _ in 0..MAX_DETOURS_TAKEN {
            has_met_first |= index == 0;
            self.dead_end = ((u64::from(difference) << 16 | index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40)
                as usize
                & (self.detours.len() - 1);
            index = match usize::from(self.detours[self.dead_end]).checked_sub(1) {
                Some(next) => next,
                // Each layout that was guessed would need detours of its own. Those of the first one serve them all.
                None if !has_met_first => {
                    first_detour = Some(self.dead_end);
                    0
                }
                None => return None,
            };
            match self.entries[index].layout.matches(bytes, &mut self.fills) {
                Ok(len) => {
                    first_detour.into_iter().for_each(|slot| self.detours[slot] = index as u16 + 1);
                    return Some((index, len));
                }
                Err(next) => difference = next,
            }
        }
        None
    }

    fn follow_with(&mut self, index: usize) {
        let successors = &mut self.entries[self.latest].successors;
        // A layout that repeats stays its own best guess, whatever ends the run.
        *successors = if self.has_repeated { [self.latest, index] } else { [index, successors[0]] };
        (self.has_repeated, self.latest) = (self.latest == index, index);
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
        if self.keeps_keys {
            learn::pin_keys(&json, &mut self.pins);
            self.credit -= MISS_COST * MAX_WASTE.min(json.len / WASTE_BYTES) as i32;
        }
        if learn::is_learnable(&json) {
            let known = Known { entries: &mut self.entries, outlines: &mut self.outlines };
            let index = known.remember(&json, &self.plan, &self.pins, &mut self.fills);
            self.entries[index].last_used = self.clock;
            self.follow_with(index);
            self.detours.resize(self.entries.len().next_power_of_two() * DETOURS_A_LAYOUT, 0);
            let slot = self.dead_end & (self.detours.len() - 1);
            self.detours[slot] = index as u16 + 1;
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
        if self.credit == Self::MAX_CREDIT {
            self.next_rest = 32;
        }
        self.credit -= MISS_COST;
        if self.credit < 0 && self.has_wasted && !self.keeps_keys {
            // Holes did not pay. In a log such as MongoDB's, whose `attr` has one of some dozens of forms, layouts will.
            (self.entries, self.outlines, self.detours) = Default::default();
            (self.latest, self.credit, self.keeps_keys) = (0, Self::MAX_CREDIT, true);
        } else if self.credit < 0 {
            (self.credit, self.rest) = (64, self.next_rest);
            self.next_rest = MAX_REST.min(self.next_rest * 2);
        }
    }

    /// Notes that a layout matched the latest record, of that length, but did not pay: most of it stood in holes.
    pub fn count_waste(&mut self, length: usize) {
        self.credit -= P::HIT_GAIN + MISS_COST * MAX_WASTE.min(length / WASTE_BYTES) as i32;
        self.has_wasted = true;
        self.count_miss();
    }

    /// Whether layouts rest, in which case the caller reads the next record by itself.
    #[inline(always)]
    pub fn rests(&mut self) -> bool {
        self.rest.checked_sub(1).map(|rest| self.rest = rest).is_some()
    }
}

struct Known<'a, P> {
    entries: &'a mut Vec<Entry<P>>,
    outlines: &'a mut Vec<u64>,
}

impl<P: Plan> Known<'_, P> {
    /// Finds the layout that no detour led to, or widens one to fit the record, or learns a new one.
    fn remember(self, json: &Json, plan: &P, pins: &[Pin], fills: &mut Fills) -> usize {
        let Self { entries, outlines } = self;
        let (outline, is_crowded) = (learn::outline(json, pins), entries.len() >= FEW_LAYOUTS / 2);
        let were_all_tried = entries.len() <= FEW_LAYOUTS;
        for index in (0..outlines.len()).filter(|&index| outlines[index] == outline) {
            let entry = &mut entries[index];
            if !were_all_tried && entry.layout.matches(json.source(), fills).is_ok() {
                return index;
            }
            if learn::widen(&mut entry.layout, &entry.pins, json, is_crowded) {
                entry.plan = entry.plan.for_layout();
                return index;
            }
        }
        let is_full = entries.len() == P::MAX_LAYOUTS;
        let stalest = || (0..entries.len()).min_by_key(|&index| entries[index].last_used);
        let index = is_full.then(stalest).flatten().unwrap_or(entries.len());
        let pins = (0..json.tape.len()).map(|id| pins.get(id).copied().unwrap_or(Pin::Free)).collect();
        let entry =
            Entry { layout: Layout::new(json), pins, plan: plan.for_layout(), successors: [index; 2], last_used: 0 };
        if is_full {
            (entries[index], outlines[index]) = (entry, outline);
        } else {
            entries.push(entry);
            outlines.push(outline);
        }
        index
    }
}
