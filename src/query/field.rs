//! A value of a record's own, or one of its provenance.

use std::io::Write;

use crate::framing::Place;
use crate::json::{Json, Parsed, Path, Token, dump_string};
use crate::time::write_iso;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    Path,
    Line,
    Record,
    Time,
}

#[derive(Clone)]
pub enum Field {
    Own(Path),
    Of(Provenance),
}

impl Field {
    pub fn path(&self) -> Path {
        if let Self::Own(path) = self { path.clone() } else { Path::nowhere() }
    }

    pub fn provenance(&self) -> Option<Provenance> {
        if let &Self::Of(provenance) = self { Some(provenance) } else { None }
    }
}

/// Gives provenance as JSON, so that it is tested, typed and written as a record's own values are.
#[derive(Default)]
pub struct Origin {
    /// The JSON text of each path of a rotated log.
    pub paths: Vec<Vec<u8>>,
    text: Vec<u8>,
    parsed: Parsed,
}

impl Origin {
    #[inline(never)]
    pub fn token(&mut self, provenance: Provenance, json: &Json, place: Place) -> Token<'_> {
        self.text.clear();
        match (provenance, place.time) {
            (Provenance::Path, _) => self.text.extend(&self.paths[place.file as usize]),
            (Provenance::Line, _) => write!(self.text, "{}", place.at.line).expect("a Vec takes every write"),
            (Provenance::Record, _) => dump_string(json.source(), &mut self.text),
            (Provenance::Time, Some(time)) => write_iso(time, &mut self.text),
            (Provenance::Time, None) => self.text.extend(b"null"),
        }
        // Scanners are quicker if they need not pad their last block.
        self.text.extend([b' '; 64]);
        self.parsed.prefix(&self.text, false).expect("it has just been written as JSON").token(0)
    }
}
