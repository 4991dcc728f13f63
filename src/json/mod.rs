//! A validating JSON parser that accepts exactly what Python's `json.loads` does, and the layouts
//! that let it skip what it has already validated.

mod dump;
mod hole;
mod layouts;
mod parse;
mod scan;
mod tape;
#[cfg(test)]
mod tests;
pub mod text;
mod token;

pub use dump::{dump, dump_string};
pub use layouts::{Cache, Pattern, Pin, Plan};
pub use parse::{Builder, MAX_DEPTH, Parser, Validator};
pub use scan::{line, plain_text, same};
pub use tape::{HoleId, Json, NodeId, Parsed};
pub use token::{ESCAPED, FLOAT, Kind, NON_ASCII, Token};
