//! The responses of a log. `python/streamfold/reference/log/routing.py` lists the rules.

mod cuts;
mod envelope;
mod frame;
mod labels;
mod reader;
mod routing;
mod state;
mod strays;
mod stream;
mod streams;

pub use cuts::{LookedFor, OpenAtCut};
pub use envelope::{Envelope, Unit};
pub use reader::LogReader;
pub use state::Log;
