//! Whether a record continues a response. One response and a log ask alike; `boundary.py` of the reference has the rules.

use std::borrow::Cow;

use super::figures::number_at;
use super::fold::Fold;
use crate::formats::{Dialect, Ending, EndsBy, Figure, Format, Op, ToldApartBy};
use crate::json::{NodeId, same};
use crate::records::{Carrier, Record};
use crate::time;

impl<'a> Record<'a> {
    /// The string at `node`; empty if there is none.
    #[inline(always)]
    pub fn string(&self, node: Option<NodeId>) -> Cow<'a, [u8]> {
        let Some(id) = node else { return Cow::Borrowed(b"") };
        self.json.string(id)
    }

    /// The id or the model that tells the responses of its format apart.
    #[inline(always)]
    pub fn name(&self) -> Cow<'a, [u8]> {
        self.string(match self.reading.format.map(|format| format.told_apart_by) {
            Some(ToldApartBy::Id) => self.reading.id,
            Some(ToldApartBy::Model) => self.reading.model,
            _ => None,
        })
    }

    pub fn time(&self) -> Option<i64> {
        time::from_json(self.json.raw(self.reading.time?))
    }

    /// Whether it can only be the first of its response.
    #[inline(always)]
    pub fn opens(&self) -> bool {
        let Self { reading, carrier, .. } = *self;
        reading.opens || carrier == Carrier::FirstElement || reading.is_whole && carrier != Carrier::Event
    }

    pub fn has_content(&self) -> bool {
        let is_filled = |node| self.json.raw(node) != b"\"\"";
        self.reading.ops.iter().any(|op| match *op {
            Op::Add(_, text) => is_filled(text),
            _ => matches!(op, Op::Call(piece) if piece.opens || piece.arguments.is_some_and(is_filled)),
        })
    }

    /// Whether it has a choice with nothing in it yet.
    pub fn is_blank(&self) -> bool {
        let says_more = |op: &Op| match *op {
            Op::Finish(reason) => self.json.raw(reason) != b"\"\"",
            _ => matches!(op, Op::Call(_) | Op::Fail(..) | Op::FinishAs(_)),
        };
        self.reading.has_choice && !(self.has_content() || self.reading.ops.iter().any(says_more))
    }

    pub fn is_blank_opening(&self) -> bool {
        self.reading.has_role && self.is_blank()
    }

    /// Whether it has no choice, and so could be a vendor's afterthought to a response that has ended.
    pub fn is_afterthought(&self) -> bool {
        let is_aside = self.carrier == Carrier::Event || self.reading.is_ping;
        let has_no_choice = |format: Format| format.told_apart_by == ToldApartBy::Id && !self.reading.has_choice;
        self.reading.format.map_or(is_aside, has_no_choice)
    }

    fn figure(&self, wanted: Figure) -> Option<f64> {
        let sent = |op: &Op| if let Op::Figure(figure, id, _) = *op { (figure == wanted).then_some(id) } else { None };
        self.reading.ops.iter().rev().filter_map(sent).find_map(|id| number_at(self.json, id))
    }
}

impl Fold {
    /// `name` is what the response goes by, and `was_overtaken` says that another came and went since its last record.
    #[inline(always)]
    pub fn continues(&self, name: &[u8], record: &Record, was_overtaken: bool) -> bool {
        let (Some(own), Some(other)) = (self.format, record.reading.format) else { return true };
        let is_sibling =
            || own.family() == other.family() && (self.only_family_known || record.reading.only_family_known);
        let new_name = record.name();
        let takes_name = || match own.told_apart_by {
            ToldApartBy::Model => name.is_empty() || new_name.is_empty(),
            _ => self.takes_other_id(&new_name, record),
        };
        let is_alike = (own == other || is_sibling()) && (same(&new_name, name) || takes_name());
        is_alike && !self.is_left_by(record, was_overtaken)
    }

    /// Whether the record begins another response, whatever its name.
    #[inline(always)]
    pub fn is_left_by(&self, record: &Record, was_overtaken: bool) -> bool {
        let may_begin = record.opens() || record.reading.shows_start || record.reading.has_role;
        (may_begin || self.finished_choices > 0) && self.begins_another(record, was_overtaken)
    }

    #[inline(never)]
    fn begins_another(&self, record: &Record, was_overtaken: bool) -> bool {
        let (reading, id) = (record.reading, || record.string(record.reading.id));
        if record.opens() {
            let is_repeat =
                reading.opens && reading.ending == Ending::Never && !self.id.is_empty() && *id() == *self.id;
            let is_idle =
                self.choices.is_empty() && (self.only_family_known || self.opening.is_shown && !self.has_opened);
            return !(is_idle || is_repeat && !(self.has_failed() || self.finished_choices > 0));
        }
        if reading.shows_start && reading.ending == Ending::Never {
            let is_other = !(id().is_empty() || same(&id(), &self.id) || self.is_empty());
            return is_other || self.is_finished();
        }
        let is_own = |index| self.choices.binary_search_by_key(&index, |choice| choice.index).is_ok();
        let has_own_choice = || reading.ops.iter().any(|op| matches!(*op, Op::Choice(index) if is_own(index)));
        let has_more = |own| record.figure(Figure::Answer) > Some(own);
        let has_same_prompt = || record.figure(Figure::Prompt) == self.figures.get(Figure::Prompt);
        let runs_on = || self.figures.get(Figure::Answer).is_some_and(has_more) && has_same_prompt();
        let starts_again = if !self.id.is_empty() {
            reading.has_role && (was_overtaken && self.is_finished() || self.reuses_id(record, was_overtaken))
        } else if !self.had_role && record.is_blank_opening() {
            self.is_finished() || self.opening.has_role && self.opening.is_blank && self.choices.len() == 1
        } else if !self.looks_over() {
            reading.has_role && self.is_finished() && record.has_content()
        } else {
            (reading.has_role || record.has_content() || self.has_last_candidate()) && !runs_on()
        };
        starts_again && has_own_choice()
    }

    #[cold]
    fn takes_other_id(&self, id: &[u8], record: &Record) -> bool {
        let model = record.string(record.reading.model);
        let is_same_model = model.is_empty() || self.model.is_empty() || same(&model, &self.model);
        match () {
            _ if !id.is_empty() && same(id, &self.id) => true,
            _ if self.choices.is_empty() => id.is_empty() || self.id.is_empty(),
            _ if record.reading.has_role || !is_same_model || self.is_finished() && record.has_content() => false,
            _ if id.is_empty() => !record.has_content() || self.ends_by(EndsBy::DoneMarker),
            _ => self.dialect.has(Dialect::CHANGES_IDS) || self.opening.has_role && !self.has_repeated_id,
        }
    }
}
