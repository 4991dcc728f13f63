//! The responses of a log. Each file's twin in the reference gives its rules and their reasons.

mod cuts;
mod envelope;
mod key_log;
mod keyed_logs;
mod routing;
mod state;
mod strays;

pub use cuts::OpenAtCut;
pub use envelope::{Envelope, Unit};
pub use keyed_logs::LogReader;
