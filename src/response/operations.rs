//! How the operations of a reading change a response.

use super::Choice;
use super::figures::number_at;
use super::fold::{Deltas, Fold, USUAL_BYTES};
use super::problems::Status;
use crate::formats::{Channel, Figure, Meaning, Op, as_text, describe_error};
use crate::framing::Position;
use crate::json::Kind;
use crate::json::text::trim;
use crate::records::Record;

const MAX_CHOICES: usize = 1024;

/// What a record did.
#[derive(Default)]
pub struct Effect {
    pub has_added: bool,
    /// It added more than thinking.
    pub has_answered: bool,
    /// It counted completion tokens, and more than none.
    pub has_count: bool,
}

impl Fold {
    /// The place of the choice with this index, which is added if it is new.
    #[inline(always)]
    fn select(&mut self, index: i64, at: Position) -> usize {
        match self.choices.first() {
            Some(first) if first.index == index => 0,
            _ => self.select_other(index, at),
        }
    }

    #[inline(never)]
    fn select_other(&mut self, index: i64, at: Position) -> usize {
        self.choices.binary_search_by_key(&index, |choice| choice.index).unwrap_or_else(|place| {
            if self.choices.len() == MAX_CHOICES {
                self.flag("too_many_choices", at);
                return MAX_CHOICES - 1;
            }
            self.choices.reserve_exact(1);
            let choice = self.new_choice(index);
            self.choices.insert(place, choice);
            place
        })
    }

    #[inline(always)]
    pub(super) fn run_all(&mut self, record: &Record, mut deltas: Deltas) -> Effect {
        let Record { json, at, .. } = *record;
        let (mut current, mut effect, mut is_recount) = (None, Effect::default(), false);
        let mut has_running_count = false;
        if let Some(block) = record.reading.within {
            self.order.note_piece(block, record.reading.may_open_block);
        }
        for op in &record.reading.ops {
            match *op {
                Op::Choice(index) => current = Some(self.select(index, at)),
                Op::Figure(figure, id, divisor) => {
                    has_running_count |= figure == Figure::Answer;
                    let Some(value) = number_at(json, id) else { continue };
                    is_recount |= figure == Figure::Uncached && value > 0.0 && self.figures.get(figure) != Some(value);
                    self.figures.set(figure, value, divisor, is_recount);
                    effect.has_count |= matches!(figure, Figure::Completion | Figure::TimedCompletion) && value > 0.0;
                }
                Op::Fail(error, code_beside) => {
                    let (message, code) = describe_error(json.raw(error));
                    self.fail((message, code.or(code_beside.map(|id| as_text(json, id)))), at)
                }
                Op::WrongType(field) => self.problems.flag(Status::Malformed, "wrong_type", field, at),
                _ => {
                    let place = *current.get_or_insert_with(|| self.select(0, at));
                    if self.run_on_choice(op, place, record) {
                        effect.has_added = true;
                        effect.has_answered |= !matches!(op, Op::Add(Channel::Thinking, _));
                        let choice = &mut self.choices[place];
                        choice.is_reopened = !choice.reason.is_empty();
                        choice.has_gone_on |= choice.is_reopened;
                    }
                    if let Some(deltas) = &mut deltas {
                        self.choices[place].send(false, deltas);
                    }
                }
            }
        }
        if let Some(choice) = current.filter(|_| has_running_count).map(|place| &self.choices[place]) {
            let text_bytes = choice.texts.iter().map(|text| text.bytes.len()).sum();
            self.order.note_count(self.figures.answer_tokens().unwrap_or(0.0), text_bytes);
        }
        effect
    }

    /// Tells whether the operation added to the answer.
    #[inline(always)]
    fn run_on_choice(&mut self, op: &Op, place: usize, record: &Record) -> bool {
        let Op::Add(channel, id) = *op else { return self.run_rare(op, place, record) };
        let Choice { texts, calls, .. } = &mut self.choices[place];
        let text = &mut texts[channel as usize].bytes;
        if text.capacity() == 0 && !record.json.content(id).is_empty() {
            *text = Vec::with_capacity(USUAL_BYTES);
        }
        let before = text.len();
        record.json.append_string(id, text);
        // White space in a call's block, as some servers send between two calls, begins no text.
        if before == 0 && calls.is_open(record.reading.within) && trim(text).is_empty() {
            text.clear();
        }
        text.len() > before
    }

    #[inline(never)]
    fn run_rare(&mut self, op: &Op, place: usize, record: &Record) -> bool {
        let Record { json, at, .. } = *record;
        let choice = &mut self.choices[place];
        match *op {
            Op::Call(ref piece) => return choice.calls.add(piece, json) && piece.place.is_none(),
            Op::Replace { channel, ref parts, everything } => {
                let text = &mut choice.texts[channel as usize];
                let before = text.bytes.len();
                parts.iter().for_each(|&part| json.append_string(part, &mut text.bytes));
                if !choice.is_in_fragments || text.is_restated_from(0, before) {
                    text.replace_by_tail(before, everything);
                }
            }
            Op::Fragments => choice.is_in_fragments = true,
            Op::ThinkingField(field) => choice.thinking_field = choice.thinking_field.or(Some(field)),
            Op::Media => choice.has_media = true,
            Op::DefaultArguments(id) => choice.calls.set_default_arguments(json, id),
            Op::ReplaceArguments(id) => choice.calls.replace_arguments(json, id),
            Op::ArgumentsFrom(ref keys) => choice.calls.take_arguments_from(json, keys),
            Op::PartialArguments(id) if !choice.calls.add_partial_arguments(json.raw(id)) => {
                self.problems.flag(Status::Malformed, "wrong_type", "partialArgs", at)
            }
            Op::AbandonCall => choice.calls.abandon(),
            Op::CloseCall(key) => choice.calls.close(key),
            Op::CallAnswered(id) => choice.calls.mark_answered(&json.string(id)),
            Op::WithdrawUnlistedCalls => choice.calls.withdraw_unlisted(),
            Op::WithdrawCalls => choice.calls.withdraw_all(),
            Op::Block(index) => {
                let was_open = !self.order.open_blocks.insert(index);
                if self.chunk_count > 0 && (was_open || index == 0 && self.was_reopened) {
                    self.flag("mixed_responses", at);
                }
            }
            Op::CloseBlock(index) => _ = self.order.open_blocks.remove(&index),
            Op::DropBlock(key) => {
                choice.calls.withdraw(key);
                choice.texts.iter_mut().for_each(|text| text.drop_unsettled());
                choice.keep(b"dropped", b"true");
            }
            Op::NativeFinish(id) => {
                let reason = as_text(json, id);
                let meaning = record.reading.meaning_of(&reason);
                if matches!(meaning, Meaning::Failure | Meaning::Length) && meaning != choice.meaning {
                    (choice.native_reason, choice.meaning) = (Some(reason), meaning);
                }
            }
            Op::Finish(id) if json.kind(id) != Kind::False => self.finish(place, as_text(json, id), record),
            Op::FinishAs(reason) => self.finish(place, reason.into(), record),
            Op::Keep(tag, id) => choice.keep(tag.as_bytes(), json.raw(id)),
            Op::KeepMember(key) => choice.keep(&[b".", json.content(key)].concat(), json.raw(key + 1)),
            Op::KeepInPlace(tag, id) => choice.keep_in_place(tag, json.raw(id)),
            _ => {}
        }
        false
    }

    fn finish(&mut self, place: usize, reason: String, record: &Record) {
        // Some servers spell a missing reason out.
        if !matches!(&*reason, "" | "null" | "None") {
            let choice = &mut self.choices[place];
            self.finished_choices += usize::from(choice.reason.is_empty());
            choice.meaning =
                choice.native_reason.as_ref().map_or(record.reading.meaning_of(&reason), |_| choice.meaning);
            (choice.reason, choice.is_reopened) = (reason, false);
            choice.calls.leave_current();
        }
    }
}
