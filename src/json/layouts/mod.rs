//! Layouts let the parser skip what it has already validated. `layout.rs` says why that is sound.

mod cache;
mod check;
mod layout;
mod learn;
mod pattern;
mod picks;

pub use cache::{Cache, Plan};
pub use learn::Pin;
pub use pattern::Pattern;
pub use picks::Picks;
