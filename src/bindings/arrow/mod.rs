//! Arrow columns, and their export.

pub mod responses;
pub mod stream;
