//! The responses of a log. `python/streamfold/reference/log/__init__.py` lists the rules.

mod cuts;
mod reader;
mod replay;
mod routing;
mod state;
mod strays;

pub use cuts::{LookedFor, OpenAtCut};
pub use reader::LogReader;
pub use state::Log;
