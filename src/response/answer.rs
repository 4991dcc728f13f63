//! How the operations of a reading change a response.

use super::Choice;
use super::figures::number_at;
use super::fold::{Deltas, Fold};
use super::problems::Status;
use crate::formats::{Channel, Figure, Op, as_text, describe_error};
use crate::framing::Position;
use crate::records::Record;

const MAX_CHOICES: usize = 1024;

impl Fold {
    /// The place of the choice with this index, which is added if it is new.
    #[inline(always)]
    fn select(&mut self, index: i64, at: Position) -> usize {
        let found = self.choices.binary_search_by_key(&index, |choice| choice.index);
        found.unwrap_or_else(|place| self.add_choice(index, place, at))
    }

    #[inline(never)]
    fn add_choice(&mut self, index: i64, place: usize, at: Position) -> usize {
        if self.choices.len() == MAX_CHOICES {
            self.flag("too_many_choices", at);
            return MAX_CHOICES - 1;
        }
        self.choices.reserve_exact(1);
        let choice = self.choices.insert_mut(place, Choice::default());
        [choice.texts[0].bytes, choice.texts[1].bytes, choice.kept] = std::mem::take(&mut self.spare_buffers);
        choice.index = index;
        place
    }

    /// Tells whether the record counted completion tokens, added to the answer, and added more than thinking.
    #[inline(always)]
    pub(super) fn run_all(&mut self, record: &Record, mut deltas: Deltas) -> [bool; 3] {
        let Record { json, at, .. } = *record;
        let (mut current, mut is_recount, mut has_running_count) = (None, false, false);
        let [mut has_count, mut has_added, mut has_answered] = [false; 3];
        for op in &record.reading.ops {
            match *op {
                Op::Choice(index) => current = Some(self.select(index, at)),
                Op::Figure(figure, id, divisor) => {
                    has_running_count |= figure == Figure::Answer;
                    let Some(value) = number_at(json, id) else { continue };
                    is_recount |= figure == Figure::Uncached && value > 0.0 && self.figures.get(figure) != Some(value);
                    self.figures.set(figure, value, divisor, is_recount);
                    has_count |= matches!(figure, Figure::Completion | Figure::TimedCompletion) && value > 0.0;
                }
                Op::Fail(error, code_beside) => {
                    let (message, code) = describe_error(json.raw(error));
                    self.fail((message, code.or(code_beside.map(|id| as_text(json, id)))), at)
                }
                Op::WrongType(field) => self.problems.flag(Status::Malformed, "wrong_type", field, at),
                _ => {
                    let place = *current.get_or_insert_with(|| self.select(0, at));
                    let adds = match *op {
                        Op::Add(channel, string) => self.choices[place].add(channel, string, record),
                        _ => self.run_rare(op, place, record),
                    };
                    if adds {
                        has_added = true;
                        has_answered |= !matches!(op, Op::Add(Channel::Thinking, _));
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
            let text_bytes: usize = choice.texts.iter().map(|text| text.bytes.len()).sum();
            self.order.note_count(self.figures.answer_tokens().unwrap_or(0.0) - text_bytes as f64);
        }
        [has_count, has_added, has_answered]
    }

    /// Runs an operation that adds no text, and tells whether it added to the answer.
    #[inline(never)]
    fn run_rare(&mut self, op: &Op, place: usize, record: &Record) -> bool {
        if self.order.is_repeated_by(op) && self.chunk_count > 0 {
            self.flag("mixed_responses", record.at);
        }
        let choice = &mut self.choices[place];
        if !choice.calls.run(op, record.json) {
            self.problems.flag(Status::Malformed, "wrong_type", "partialArgs", record.at);
        }
        let (was_open, has_added) = (choice.reason.is_empty(), choice.run(op, record));
        self.finished_choices += usize::from(was_open && !choice.reason.is_empty());
        has_added
    }
}
