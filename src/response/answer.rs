//! How the operations of a reading change a response.

use super::figures::number_at;
use super::fold::{Deltas, Fold};
use super::problems::Status;
use crate::formats::{Channel, Figure, Op, as_text, describe_error};
use crate::framing::Position;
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
        if self.choices.first().is_some_and(|first| first.index == index) { 0 } else { self.select_other(index, at) }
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
                    let has_added = match *op {
                        Op::Add(channel, string) => self.choices[place].add(channel, string, record),
                        _ => self.run_rare(op, place, record),
                    };
                    if has_added {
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
            let text_bytes: usize = choice.texts.iter().map(|text| text.bytes.len()).sum();
            self.order.note_count(self.figures.answer_tokens().unwrap_or(0.0) - text_bytes as f64);
        }
        effect
    }

    /// Runs an operation that adds no text, and tells whether it added to the answer.
    #[inline(never)]
    fn run_rare(&mut self, op: &Op, place: usize, record: &Record) -> bool {
        if self.order.is_repeated_by(op) && self.chunk_count > 0 {
            self.flag("mixed_responses", record.at);
        }
        let choice = &mut self.choices[place];
        if (choice.calls.current.is_some() || matches!(op, Op::PartialArguments(_)))
            && !choice.calls.run(op, record.json)
        {
            self.problems.flag(Status::Malformed, "wrong_type", "partialArgs", record.at);
        }
        let (was_open, has_added) = (choice.reason.is_empty(), choice.run(op, record));
        self.finished_choices += usize::from(was_open && !choice.reason.is_empty());
        has_added
    }
}
