//! A validating JSON parser that accepts exactly what Python's `json.loads` does, and the layouts
//! that let it skip what it has already validated.

mod compact;
mod dump;
mod hole;
mod layouts;
mod parse;
mod path;
mod scan;
mod strings;
mod tape;
#[cfg(test)]
mod tests;
pub mod text;
mod token;
mod unescape;
pub mod utf8;
pub mod vectors;

pub use compact::append_without_spaces;
pub use dump::{Dumper, dump, dump_string, escape_surrogates};
pub use layouts::{Cache, Pattern, Picks, Pin, Plan};
pub use parse::{Builder, MAX_DEPTH, Parser, Validator, items};
pub use path::Path;
pub use scan::{block, line, literal, plain_text, same};
pub use tape::{HoleId, Json, NodeId, Parsed};
pub use token::{CODE_POINTS, ESCAPED, FLOAT, Kind, NON_ASCII, Token};
