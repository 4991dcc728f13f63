//! The native engine: bytes in, values out. It owns no file, socket or thread.
//!
//! Imports run one way: `json` ← `formats` ← `framing` ← `fold` ← `bindings`.
//! `python/streamfold/reference` is the plain twin of the three in the middle.

#[cfg(any(test, feature = "agreement"))]
pub mod agreement;
#[cfg(feature = "python")]
mod bindings;
pub mod fold;
pub mod formats;
pub mod framing;
pub mod json;
