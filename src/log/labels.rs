//! What envelopes and prefixes say of responses. It is noted by offset, and put on each response as that comes out.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Log;
use super::envelope::{Line, PARTS, Part};
use crate::framing::Position;
use crate::json::{self, same, text};
use crate::records::Record;
use crate::response::Fold;
use crate::time::time_in;

const MIN_LABELS_TO_PRUNE: usize = 64;

/// What holds from a place on. Its time holds for that line alone.
struct Label {
    at: Position,
    time: Option<i64>,
    status: Option<i64>,
    fields: Arc<Fields>,
}

/// The JSON text of the whole `meta`, and then of each kept field with its name. An absent one is empty.
#[derive(Clone, Default)]
struct Fields {
    whole: Vec<u8>,
    kept: Vec<(Vec<u8>, Vec<u8>)>,
}

#[derive(Default)]
pub struct Labels {
    key: Option<String>,
    pub status: Option<i64>,
    /// When the request was sent, until its first token has come.
    pub requested: Option<i64>,
    first_token_seconds: Option<f64>,
    fields: Arc<Fields>,
    has_changed: bool,
    list: VecDeque<Label>,
    prune_at: usize,
}

impl Labels {
    pub fn new(key: Option<String>) -> Self {
        Self { key, ..Self::default() }
    }

    /// Under a key, what one line has said holds until another says otherwise.
    #[inline(always)]
    pub fn note_line(&mut self, line: &Line, status: Option<i64>) {
        if self.status != status && (status.is_some() || self.key.is_none()) {
            (self.status, self.has_changed) = (status, true);
        }
        for (index, name) in line.envelope.kept_names.iter().enumerate() {
            let (new, old) = (line.raw(PARTS + index), self.fields.kept.get(index).map_or_default(|(_, old)| &old[..]));
            if !same(new, old) && (self.key.is_none() || !new.is_empty()) {
                let kept = &mut Arc::make_mut(&mut self.fields).kept;
                kept.resize(line.envelope.kept_names.len(), Default::default());
                (kept[index], self.has_changed) = ((name.clone(), new.to_vec()), true);
            }
        }
        if let Some(meta @ [b'{', ..]) = line.get(Part::Meta) {
            (Arc::make_mut(&mut self.fields).whole, self.has_changed) = (meta.to_vec(), true);
        }
        if let Some(first_token) = line.get(Part::FirstTokenTime) {
            self.first_token_seconds = seconds_between(time_in(line.time()), time_in(first_token));
        }
    }

    /// Call it once `log` has taken the record.
    #[inline(always)]
    pub fn note_record(&mut self, log: &Log, record: &Record, time: &[u8]) {
        if self.requested.is_some() && record.has_content() {
            self.first_token_seconds = seconds_between(self.requested.take(), time_in(time));
        }
        if self.has_changed || !time.is_empty() && log.has_begun_at(record.at) {
            self.mark(log, record.at, time);
        }
    }

    /// Notes what holds for a response that begins at `at`.
    #[inline(never)]
    pub fn mark(&mut self, log: &Log, at: Position, time: &[u8]) {
        if self.list.len() >= self.prune_at.max(MIN_LABELS_TO_PRUNE) {
            let oldest = log.earliest_offset().unwrap_or(at.offset);
            self.list.drain(..self.count_up_to(oldest).saturating_sub(1));
            self.prune_at = 2 * self.list.len();
        }
        // A joined line has its first piece's place, which may lie before lines that ended sooner.
        let label = Label { at, time: time_in(time), status: self.status, fields: self.fields.clone() };
        self.list.insert(self.count_up_to(at.offset), label);
        self.has_changed = false;
    }

    fn count_up_to(&self, offset: u64) -> usize {
        self.list.partition_point(|label| label.at.offset <= offset)
    }

    pub fn put_on(&mut self, fold: &mut Fold) {
        if self.list.is_empty() && self.key.is_none() && self.first_token_seconds.is_none() {
            return;
        }
        let at = fold.position().unwrap_or(Position::START);
        let label = self.count_up_to(at.offset).checked_sub(1).map(|index| &self.list[index]);
        // A key's later lines may say what its first did not.
        let has_key = self.key.is_some();
        let status = label.and_then(|label| label.status).or(self.status.filter(|_| has_key));
        let fields = label.map(|label| &*label.fields).into_iter().chain(has_key.then_some(&*self.fields));
        fold.http_status = fold.http_status.or(status.filter(|&status| status < 300));
        fold.started = fold.started.or(label.filter(|label| label.at.line == at.line).and_then(|label| label.time));
        (fold.key, fold.meta) = (self.key.clone(), meta_of(fields));
        fold.first_token_seconds = self.first_token_seconds.take().filter(|_| fold.format.is_some());
    }
}

fn seconds_between(start: Option<i64>, end: Option<i64>) -> Option<f64> {
    Some((end? - start?).max(0) as f64 / 1e6)
}

/// A JSON object with each field's first value.
fn meta_of<'a>(versions: impl Iterator<Item = &'a Fields> + Clone) -> Option<String> {
    let mut out = Vec::new();
    if let Some(fields) = versions.clone().find(|fields| !fields.whole.is_empty()) {
        json::dump(&fields.whole, &mut out);
        return Some(text::clean(&out).into_owned());
    }
    for index in 0..versions.clone().map(|fields| fields.kept.len()).max()? {
        let mut values = versions.clone().filter_map(|fields| fields.kept.get(index));
        if let Some((name, value)) = values.find(|(_, value)| !value.is_empty()) {
            out.push(if out.is_empty() { b'{' } else { b',' });
            json::dump_string(name, &mut out);
            out.push(b':');
            json::dump(value, &mut out);
        }
    }
    (!out.is_empty()).then(|| text::clean(&out).into_owned() + "}")
}

impl Log {
    pub(super) fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// Whether a response may have begun with the record at `at`, which has just been taken.
    #[inline(always)]
    fn has_begun_at(&self, at: Position) -> bool {
        !self.ready.is_empty() || self.open.back().is_some_and(|(_, open)| open.fold.first == Some(at))
    }

    /// Where the earliest response begins that has not been given out.
    fn earliest_offset(&self) -> Option<u64> {
        let open = self.open.values().flat_map(|open| open.maybe_concurrent.iter().chain([&open.fold]));
        open.chain(&self.ready).chain(&self.unassigned).filter_map(|fold| Some(fold.position()?.offset)).min()
    }
}
