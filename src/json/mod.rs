//! A validating JSON parser that accepts exactly what Python's `json.loads` does, and the layouts
//! that let it skip what it has already validated.

mod cache;
mod dump;
mod layout;
mod learn;
mod number;
mod parse;
mod pattern;
mod scan;
mod tape;
#[cfg(test)]
mod tests;
pub mod text;

pub use cache::{Cache, Plan};
pub use dump::{dump, dump_string};
pub use learn::Pin;
pub use parse::{MAX_DEPTH, Parsed};
pub use pattern::Pattern;
pub use scan::{block, line, plain_text, same};
pub use tape::{ESCAPED, FLOAT, Json, Kind, NON_ASCII, NodeId};
