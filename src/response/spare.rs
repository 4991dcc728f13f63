//! Folds that have been let go of, kept for their buffers: allocating those is an eighth of a short response's time.

use std::cell::RefCell;

use super::{Choice, Fold};

const MAX_SPARE_FOLDS: usize = 20;
const MAX_SPARE_BYTES: u64 = 64 * 1024;

thread_local! {
    #[expect(clippy::vec_box, reason = "the box is reused too")]
    static SPARE: RefCell<Vec<Box<Fold>>> = const { RefCell::new(Vec::new()) };
}

fn emptied<T>(buffer: &mut Vec<T>) -> Vec<T> {
    buffer.clear();
    std::mem::take(buffer)
}

impl Fold {
    /// An empty fold.
    pub fn recycled() -> Box<Self> {
        SPARE.with_borrow_mut(Vec::pop).unwrap_or_default()
    }

    pub fn recycle(mut self: Box<Self>) {
        if self.size > MAX_SPARE_BYTES {
            return;
        }
        let buffers = |choice: &mut Choice| {
            let [text, thinking, _] = &mut choice.texts;
            [&mut text.bytes, &mut thinking.bytes, &mut choice.kept].map(emptied)
        };
        let spare_buffers = self.choices.first_mut().map(buffers).unwrap_or_default();
        let [id, model, last_record, kept_records] =
            [&mut self.id, &mut self.model, &mut self.last_record, &mut self.kept_records].map(emptied);
        let (choices, problems) = (emptied(&mut self.choices), emptied(&mut self.problems.list));
        *self = Self { id, model, last_record, kept_records, choices, spare_buffers, ..Self::default() };
        self.problems.list = problems;
        // The thread may be ending, and then the fold simply goes.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.push(self);
            spare.truncate(MAX_SPARE_FOLDS);
        });
    }
}
