//! Plain NDJSON as columns or as text. A survey finds out what every record holds, and shared Python makes types of
//! that. All go from a layout's holes straight to their slots.

#[cfg(any(test, feature = "agreement"))]
pub mod agreement;
mod column;
mod csv;
mod keys;
mod reader;
mod rows;
mod survey;
mod text;
mod types;

pub use column::Column;
pub use reader::{Output, Reader, Stop};
pub use rows::{Rows, Unfit};
pub use survey::{Shape, Survey};
pub use text::{Form, Text};
pub use types::{Schema, Type};
