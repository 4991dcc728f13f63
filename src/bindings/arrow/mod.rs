//! Arrow columns, and their export.

mod memory;
pub mod records;
pub mod responses;
pub mod stream;
pub mod widen;
