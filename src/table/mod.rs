//! Plain NDJSON as columns. A survey finds out what every record holds, shared Python makes a schema of
//! that, and the columns are filled in a second reading. Both go from a layout's holes straight to their slots.

#[cfg(any(test, feature = "agreement"))]
pub mod agreement;
mod column;
mod keys;
mod reader;
mod rows;
mod survey;

pub use column::{Column, Type};
pub use reader::{LineReader, Sink, Stop};
pub use rows::{Rows, Schema};
pub use survey::{Shape, Survey};
