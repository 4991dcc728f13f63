//! Ollama's `/v1` ids are `chatcmpl-` and a number below 999, and when Ollama fails it may stop without a word.

use crate::formats::Dialect;
use crate::records::Record;
use crate::response::Fold;

const PAUSE_MICROSECONDS: u64 = 30_000_000;
const LONG_PAUSE_MICROSECONDS: u64 = 600_000_000;
const MAX_REPEATS: usize = 30;
const MAX_TOKEN_BYTES: usize = 32;

impl Fold {
    fn pause_before(&self, record: &Record) -> u64 {
        let pause = || Some(record.time()?.abs_diff(self.last_time()?));
        self.dialect.has(Dialect::REUSES_IDS).then(pause).flatten().unwrap_or(0)
    }

    /// Whether a chunk with a role and this response's id is another's, by its time.
    pub fn reuses_id(&self, record: &Record, was_overtaken: bool) -> bool {
        let pause = self.pause_before(record);
        let has_waited = was_overtaken && (pause > PAUSE_MICROSECONDS || self.is_still_blank());
        pause > 0 && (!self.had_role || self.is_finished() || has_waited)
    }

    /// Whether only a pause says that the record, which has ended this response, begins another.
    pub fn may_go_on_in(&self, record: &Record) -> bool {
        let is_proved = !self.had_role || self.is_finished() || self.is_still_blank();
        !is_proved && (1..=LONG_PAUSE_MICROSECONDS).contains(&self.pause_before(record))
    }

    /// The kind of problem that explains why the stream has no end.
    pub fn silent_stop(&self) -> Option<&'static str> {
        let loops = |text: &[u8]| {
            let widest = MAX_TOKEN_BYTES.min(text.len() / MAX_REPEATS);
            (1..=widest).any(|width| text.rchunks(width).take(MAX_REPEATS).all(|token| text.ends_with(token)))
        };
        let kind =
            if self.is_unnamed { Some("runner_died") } else { self.texts().any(loops).then_some("repeated_token") };
        kind.filter(|_| self.dialect.has(Dialect::STOPS_SILENTLY))
    }
}
