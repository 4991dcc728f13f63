//! Strict NDJSON and SSE, knowing no format.
//!
//! Every framer has a `step` that takes the unread bytes, and returns how many it is done with
//! and perhaps a result. It is called again with the rest, and with more once it has starved.
//! `last` says that no more will come. No result depends on where the chunks were cut.

mod carry;
mod documents;
mod events;
mod extent;
pub mod frames;
mod lines;
mod records;

pub use carry::Carry;
pub use documents::Documents;
pub use events::{Data, Event, Events, looks_like_events};
pub use extent::{End, Extent, OTHER_FIELDS};
pub use lines::{Lines, without_marks};
pub use records::{ReadRecord, Records};

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Position {
    pub line: u64,
    pub offset: u64,
}

impl Position {
    pub const START: Self = Self { line: 1, offset: 0 };
}

/// Where a record came from.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Place {
    pub at: Position,
    /// Which of a rotated log's files, from 0.
    pub file: u32,
    /// What its wrapper says.
    pub time: Option<i64>,
}

impl From<Position> for Place {
    #[inline(always)]
    fn from(at: Position) -> Self {
        Self { at, file: 0, time: None }
    }
}

/// Why a record could not be read.
#[derive(Debug, PartialEq)]
pub struct Fault {
    /// A kind of problem; `unreadable` leaves it to Python to say what is wrong with `bytes`.
    pub kind: &'static str,
    pub detail: String,
    pub bytes: Vec<u8>,
    pub place: Place,
}

impl Fault {
    pub fn new(kind: &'static str, bytes: &[u8], place: impl Into<Place>) -> Box<Self> {
        Box::new(Self { kind, detail: String::new(), bytes: bytes.to_vec(), place: place.into() })
    }
}

/// Where a line or a frame's content stands in the bytes that were read, and where it came from.
pub type Text = Result<(std::ops::Range<usize>, Place), Box<Fault>>;

pub type Step<T> = (usize, Option<T>);

/// Reads the JSON value that some bytes start with, perhaps over several lines, and gives its length too.
pub trait ReadValue<T>: FnMut(&[u8], bool) -> Option<(usize, T)> {}
impl<T, F: FnMut(&[u8], bool) -> Option<(usize, T)>> ReadValue<T> for F {}

/// The length of the byte order mark at the very start of the input; `None` while it is too soon to tell.
fn bom_length(data: &[u8], at: Position, last: bool) -> Option<usize> {
    match data {
        _ if at.offset > 0 => Some(0),
        _ if data.starts_with(BOM) => Some(BOM.len()),
        _ => (last || !BOM.starts_with(data)).then_some(0),
    }
}

pub fn head(bytes: &[u8], limit: usize) -> &[u8] {
    &bytes[..bytes.len().min(limit)]
}
