//! Takes each record through `where`, the declared types, the survey and the output, on one parse where it can.

use super::rows::{self, Rows, Unfit};
use super::survey::{self, Survey};
use super::text::{Cell, Text};
use crate::framing::{Carry, Fault, Place, Position, Records, Step};
use crate::json::{Cache, Json, Kind, NodeId, Parsed, Path, Picks};
use crate::query::{Field, Filter, Origin, Provenance};

pub enum Output {
    Nothing,
    Rows(Rows),
    Text(Text),
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The output must be taken.
    Full,
    /// As many rows have been read as were wanted.
    Enough,
    Fault(Box<Fault>, Option<Unfit>),
}

#[derive(Default)]
pub struct Steps {
    declared: Option<Vec<rows::Step>>,
    survey: Option<survey::Steps>,
    rows: Option<Vec<rows::Step>>,
}

enum Outcome {
    Skipped,
    /// With how many of its bytes had to be parsed again.
    Added(usize),
    NoObject,
    Unfit(Box<Unfit>),
}

pub struct Reader {
    records: Records,
    carry: Carry,
    pub filter: Option<Filter>,
    pub cache: Cache<Picks<Steps>>,
    pub origin: Origin,
    pub sinks: Sinks,
}

pub struct Sinks {
    paths: Vec<Path>,
    provenances: Vec<Option<Provenance>>,
    has_provenance: bool,
    needs_object: bool,
    /// Only checks the values whose types were declared, where no output does that.
    pub declared: Option<Rows>,
    pub survey: Option<Survey>,
    /// While it surveys, the output's types are only a guess.
    is_surveying: bool,
    output: Output,
    /// A value has not fitted the guess, so the output lacks rows.
    pub is_outgrown: bool,
    /// For each path, whether any record has had it. `None` before the first record.
    pub found: Option<Vec<bool>>,
    pub row_count: u64,
    max_rows: u64,
}

impl Reader {
    pub fn new(fields: &[Field], filter: Option<Filter>, needs_object: bool, limit: usize) -> Self {
        let (provenances, paths): (Vec<_>, Vec<_>) =
            fields.iter().map(|field| (field.provenance(), field.path())).unzip();
        let sinks = Sinks {
            paths: paths.clone(),
            has_provenance: provenances.iter().any(Option::is_some),
            provenances,
            needs_object,
            declared: None,
            survey: None,
            is_surveying: false,
            output: Output::Nothing,
            is_outgrown: false,
            found: None,
            row_count: 0,
            max_rows: u64::MAX,
        };
        let (records, cache) = (Records::new(limit, Position::START, false), Picks::cache(paths));
        Self { records, carry: Carry::default(), filter, cache, origin: Origin::default(), sinks }
    }

    pub fn output(&mut self) -> &mut Output {
        &mut self.sinks.output
    }

    pub fn set_output(&mut self, output: Output) {
        self.sinks.output = output;
        self.cache.plans_mut().for_each(|picks| picks.steps = None);
    }

    /// Begins a job. It is surveyed if it has a place in the input's order.
    pub fn begin(&mut self, job: Option<u64>, max_rows: u64) {
        let sinks = &mut self.sinks;
        (sinks.is_surveying, sinks.is_outgrown, sinks.row_count, sinks.max_rows) = (job.is_some(), false, 0, max_rows);
        if let Some((survey, job)) = sinks.survey.as_mut().zip(job) {
            survey.begin(job);
            self.cache.plans_mut().filter_map(|picks| picks.steps.as_mut()).for_each(|steps| steps.survey = None);
        }
    }

    /// Goes on at the start of another line, perhaps of another file, with the layouts learnt so far.
    pub fn start_at(&mut self, at: Position, is_framed: bool) {
        (self.records, self.carry) = (Records::new(self.records.lines.limit, at, is_framed), Carry::default());
    }

    /// Where reading has got to.
    pub fn position(&self) -> Position {
        self.records.lines.at
    }

    /// Reads until `chunk` is used up, or there is a reason to stop.
    pub fn read(&mut self, chunk: &mut &[u8], last: bool) -> Option<Stop> {
        let mut carry = std::mem::take(&mut self.carry);
        let stop = carry.run(chunk, last, |data, last| self.read_records(data, last));
        self.carry = carry;
        stop
    }

    #[inline(never)]
    fn read_records(&mut self, data: &[u8], last: bool) -> Step<Stop> {
        let Self { records, filter, cache, origin, sinks, .. } = self;
        let mut used = 0;
        loop {
            if let Some(stop) = sinks.reason_to_stop(records.lines.at) {
                return (used, Some(stop));
            }
            let (length, result) = records.step(
                &data[used..],
                last,
                #[inline(always)]
                |bytes: &[u8], is_trimmed, place| {
                    if let Some(filter) = filter {
                        let (json, matches) = filter.read((bytes, is_trimmed, place), origin)?;
                        if let Some(outcome) = sinks.settle_unread(&json, matches) {
                            return Some((json.len, outcome));
                        }
                    }
                    let (json, picks) = cache.read(bytes, is_trimmed)?;
                    // The framer may still refuse a value for what follows it, and a sink cannot take a record back.
                    Records::ends_after(bytes, json.len, is_trimmed)
                        .then(|| (json.len, sinks.add(&json, picks, place, origin)))
                },
            );
            used += length;
            let refusal =
                |kind, unfit| (used, Some(Stop::Fault(records.refuse(kind, &data[used - length..used]), unfit)));
            match result {
                // When most of a record stands in holes for containers, it is quicker to parse it once in full.
                Some(Ok(Outcome::Added(reread_bytes))) if reread_bytes > length / 2 => cache.count_waste(length),
                Some(Ok(Outcome::Added(_) | Outcome::Skipped)) => {}
                Some(Ok(Outcome::NoObject)) => return refusal("not_an_object", None),
                Some(Ok(Outcome::Unfit(unfit))) => return refusal("unfit_value", Some(*unfit)),
                Some(Err(fault)) => return (used, Some(Stop::Fault(fault, None))),
                None => return (used, None),
            }
        }
    }
}

impl Sinks {
    #[inline(always)]
    fn reason_to_stop(&self, at: Position) -> Option<Stop> {
        if self.row_count == self.max_rows {
            Some(Stop::Enough)
        } else if self.survey.as_ref().is_some_and(Survey::is_too_large) {
            Some(Stop::Fault(Fault::new("too_many_paths", b"", at), None))
        } else {
            matches!(&self.output, Output::Rows(rows) if rows.is_full()).then_some(Stop::Full)
        }
    }

    /// What becomes of a record that the filter has read, unless its values are needed.
    #[inline(always)]
    fn settle_unread(&mut self, json: &Json, matches: bool) -> Option<Outcome> {
        if self.needs_object && json.kind(0) != Kind::Object {
            return Some(Outcome::NoObject);
        } else if !matches {
            return Some(Outcome::Skipped);
        }
        match &mut self.output {
            _ if self.declared.is_some() || self.is_surveying => return None,
            Output::Text(text) if text.is_verbatim() => text.add_verbatim(json.source()),
            Output::Nothing => {}
            _ => return None,
        }
        self.row_count += 1;
        Some(Outcome::Added(0))
    }

    #[inline(always)]
    fn add(&mut self, json: &Json, picks: &mut Picks<Steps>, place: Place, origin: &mut Origin) -> Outcome {
        if self.needs_object && json.kind(0) != Kind::Object {
            return Outcome::NoObject;
        }
        if picks.steps.is_none() {
            picks.note_found(&mut self.found);
        }
        let (nodes, steps, mut reread_bytes) = (&picks.nodes[..], picks.steps.get_or_insert_default(), 0);
        let is_checked_by_output = !self.is_surveying && matches!(self.output, Output::Rows(_));
        if let Some(declared) = self.declared.as_mut().filter(|_| !is_checked_by_output) {
            let fits = declared.add(json, nodes, &mut steps.declared).is_some();
            declared.drop_row();
            if !fits {
                return unfit_in(declared, json, &self.paths).expect("it did not fit");
            }
        }
        if let Some(survey) = self.survey.as_mut().filter(|_| self.is_surveying) {
            survey.add(json, nodes, &mut steps.survey);
            reread_bytes = survey.reread_bytes;
        }
        match &mut self.output {
            Output::Rows(rows) if !self.is_outgrown => {
                if rows.add(json, nodes, &mut steps.rows).is_some() {
                    if self.has_provenance {
                        add_provenance(rows, &self.provenances, json, place, origin);
                    }
                    rows.end_row();
                    reread_bytes = reread_bytes.max(rows.reread_bytes);
                } else {
                    rows.drop_row();
                    if !self.is_surveying {
                        // A line that was bad left no trace in the inferred types, and so need not fit those either.
                        let declared =
                            self.declared.as_mut().and_then(|declared| unfit_in(declared, json, &self.paths));
                        return declared.or_else(|| unfit_in(rows, json, &self.paths)).expect("it did not fit");
                    }
                    self.is_outgrown = true;
                }
            }
            Output::Text(text) if text.is_verbatim() => text.add_verbatim(json.source()),
            Output::Text(text) => write_row(text, &self.provenances, json, nodes, place, origin),
            _ => {}
        }
        self.row_count += 1;
        Outcome::Added(reread_bytes)
    }
}

#[cold]
fn unfit_in(rows: &mut Rows, json: &Json, paths: &[Path]) -> Option<Outcome> {
    let mut parsed = Parsed::default();
    let json = parsed.whole(json.source()).expect("the record has been validated");
    let nodes = Vec::from_iter(paths.iter().map(|path| path.find(&json, &mut |_, _| {})));
    rows.find_unfit(&json, &nodes).map(|unfit| Outcome::Unfit(Box::new(unfit)))
}

#[inline(never)]
fn add_provenance(rows: &mut Rows, provenances: &[Option<Provenance>], json: &Json, place: Place, origin: &mut Origin) {
    for (path, provenance) in provenances.iter().enumerate() {
        let (column, dumper) = rows.column(path);
        match *provenance {
            Some(Provenance::Record) => column.push_bytes(json.source()),
            Some(other) => column.push(origin.token(other, json, place), dumper).expect("its type is fixed"),
            None => {}
        }
    }
}

#[inline(never)]
fn write_row(
    text: &mut Text,
    provenances: &[Option<Provenance>],
    json: &Json,
    nodes: &[Option<NodeId>],
    place: Place,
    origin: &mut Origin,
) {
    let start = text.out.len();
    for column in 0..text.names.len() {
        let provenance = provenances[column].map(|provenance| Cell::Provenance(origin.token(provenance, json, place)));
        text.add(start, column, provenance.or(nodes[column].map(|node| Cell::Own(json, node))));
    }
    text.end_row(start);
}
