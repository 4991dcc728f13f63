//! `where`, for values, tuples and tables alike. It validates every record, and reads only the fields that it tests.

use super::condition::Test;
use super::field::{Field, Origin, Provenance};
use crate::framing::{Place, Records};
use crate::json::{Cache, Json, Picks};

#[derive(Clone)]
pub struct Condition {
    /// Its place among the filter's fields.
    pub field: usize,
    pub test: Test,
    pub is_negated: bool,
}

pub struct Filter {
    /// A record matches if all the conditions of any of these hold.
    alternatives: Vec<Vec<Condition>>,
    provenances: Vec<Option<Provenance>>,
    /// Its steps only say that `found` knows of the layout.
    pub cache: Cache<Picks<()>>,
    /// For each field, whether any record has had it. `None` before the first record.
    pub found: Option<Vec<bool>>,
    scratch: Vec<u8>,
}

impl Filter {
    /// Fields that no condition tests are only looked for.
    pub fn new(fields: &[Field], alternatives: Vec<Vec<Condition>>) -> Self {
        let (provenances, paths) = fields.iter().map(|field| (field.provenance(), field.path())).unzip();
        Self { alternatives, provenances, cache: Picks::cache(paths), found: None, scratch: Vec::new() }
    }

    /// The record that `bytes` start with, and whether it matches.
    #[inline(always)]
    pub fn read<'a>(
        &'a mut self,
        (bytes, is_trimmed, place): (&'a [u8], bool, Place),
        origin: &mut Origin,
    ) -> Option<(Json<'a>, bool)> {
        let Self { alternatives, provenances, cache, found, scratch } = self;
        let (json, picks) = cache.read(bytes, is_trimmed)?;
        if !Records::ends_after(bytes, json.len, is_trimmed) {
            return None;
        }
        if picks.steps.replace(()).is_none() {
            picks.note_found(found);
        }
        let mut holds = |Condition { field, test, is_negated }: &Condition| {
            let token = match provenances[*field] {
                Some(provenance) => Some(origin.token(provenance, &json, place)),
                None => picks.nodes[*field].map(|node| json.token(node)),
            };
            test.holds(token, scratch) != *is_negated
        };
        let matches = alternatives.iter().any(|conditions| conditions.iter().all(&mut holds));
        Some((json, matches))
    }
}
