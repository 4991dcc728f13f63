//! Arrow columns, and their export.

pub mod records;
pub mod responses;
pub mod stream;
pub mod values;
