//! The native engine: bytes in, values out. It owns no file, socket or thread.
//!
//! Imports run one way: `json` ← `framing`, `formats` ← `records` ← `response` ← `log` ← `bindings`.
//! `table`, for plain NDJSON, needs only `json` and `framing`.
//! `python/streamfold/reference` is the plain twin of all but the first and the last.

#[cfg(any(test, feature = "agreement"))]
pub mod agreement;
#[cfg(feature = "python")]
mod bindings;
pub mod formats;
pub mod framing;
pub mod json;
pub mod log;
pub mod records;
pub mod response;
pub mod table;
pub mod time;
