//! The native engine: bytes in, values out. It owns no file, socket or thread.
//!
//! Imports run one way: `json` ← `framing`, `formats` ← `records` ← `response` ← `log` ← `bindings`.
//! `python/streamfold/reference` is the plain twin of the five in the middle.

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
pub mod time;
