//! When records that repeat the latest one can only add text, and so need not be applied one by one.

use super::{Fold, ReplayBuffer};
use crate::formats::{CallPiece, Channel, Ending, Op, Reading};
use crate::json::{Kind, NodeId};
use crate::records::{Carrier, Following, Record, Run};
use crate::time::Time;

/// The one string that a record adds, to a channel or else to the current call, and its choice.
#[inline(always)]
fn only_addition(record: &Record) -> Option<(NodeId, Option<Channel>, i64)> {
    let Record { json, reading, carrier, .. } = *record;
    let Reading { opens, is_whole, only_family_known, fails, is_worth_keeping, ending, .. } = *reading;
    let may_end = ending != Ending::Never && (ending, carrier) != (Ending::IfAloneAndFinished, Carrier::Event);
    let is_plain = !(opens || is_whole || only_family_known || fails || is_worth_keeping || may_end);
    let (mut addition, ops) = (None, &reading.ops[..]);
    let (index, ops) = if let [Op::Choice(index), rest @ ..] = ops { (*index, rest) } else { (0, ops) };
    for op in ops {
        let (node, channel) = match *op {
            Op::ThinkingField(_) => continue,
            Op::Keep(_, node) if json.raw(node) == b"[]" => continue,
            Op::Add(_, node) if json.content(node).is_empty() => continue,
            Op::Add(channel, node) => (node, Some(channel)),
            Op::Call(CallPiece { opens: false, place: None, id: None, name: None, arguments, .. }) => {
                (arguments?, None)
            }
            _ => return None,
        };
        if json.kind(node) != Kind::String || json.content(node).is_empty() || addition.is_some() {
            return None;
        }
        addition = Some((node, channel, index));
    }
    addition.filter(|_| is_plain && matches!(carrier, Carrier::Bare | Carrier::Event))
}

impl Fold {
    /// Takes in the run that follows `record`, which has just been applied, if `goes_on` says that another record with
    /// its id or model would come here too.
    #[inline(always)]
    pub fn take_run<'a>(
        &mut self,
        record: &Record,
        following: &Following<'a>,
        (limit, buffer): (u64, Option<&mut ReplayBuffer>),
        goes_on: impl FnOnce(&Self) -> bool,
    ) -> Option<Run<'a>> {
        let (text, channel, index) = only_addition(record)?;
        let reading = record.reading;
        let is_steady = self.format == reading.format
            && self.latest == Some(record.at)
            && (buffer.is_none() || following.is_ndjson(record))
            && self.finished_choices == 0
            && !(self.has_ended || self.has_failed())
            && (self.started.is_some() || reading.time.is_none())
            && goes_on(self);
        let choice = self.choices.iter_mut().find(|choice| choice.index == index).filter(|_| is_steady)?;
        let out = match channel {
            Some(channel) => Some(&mut choice.texts[channel as usize].bytes).filter(|text| !text.is_empty())?,
            None => &mut choice.calls.list[choice.calls.current?].arguments.bytes,
        };
        let is_fixed = |node: NodeId| {
            let is_other_text = |op: &Op| matches!(*op, Op::Add(_, other) if other == node && other != text);
            [reading.id, reading.model].contains(&Some(node)) || reading.ops.iter().any(is_other_text)
        };
        let run = following.read(record, text, is_fixed, limit.checked_sub(self.size)?, out)?;
        self.record_count += run.count;
        self.chunk_count += run.filled;
        self.thinking_count += if channel == Some(Channel::Thinking) { run.filled } else { 0 };
        self.has_repeated_id |= !self.id.is_empty() && *record.string(reading.id) == *self.id;
        (self.size, self.latest) = (self.size + run.size, Some(run.last));
        let same_time = || self.last_time().map_or(Time::Unknown, Time::Known);
        self.last_time = run.last_time.clone().map_or_else(same_time, Time::InLastRecord);
        buffer.into_iter().for_each(|buffer| buffer.add_run(&run));
        self.set_last_record(run.last_record, false);
        Some(run)
    }
}
