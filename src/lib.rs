//! The native engine: bytes in, values out. It owns no file, socket or thread.
//!
//! Imports run one way: `json` ← `framing` ← `unwrap`, `formats` ← `records` ← `response` ← `log` ← `bindings`.
//! `unwrap`, `query` and `table` serve plain NDJSON, and never reach `formats`.
//! `python/streamfold/reference` is the plain twin of all but the first and the last.

#[cfg(any(test, feature = "agreement"))]
pub mod agreement;
#[cfg(feature = "python")]
mod bindings;
pub mod formats;
pub mod framing;
pub mod json;
pub mod log;
pub mod query;
pub mod records;
pub mod response;
pub mod table;
pub mod time;
pub mod unwrap;
