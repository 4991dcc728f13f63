//! The state of one response, and its conclusion. Nothing here knows a format by name.

mod boundary;
mod call;
mod calls;
mod choice;
mod conclusion;
mod figures;
mod fold;
mod one;
mod operations;
mod problems;
mod reader;
mod repeats;
mod replay;
mod spare;
mod start;
mod text;
mod window;

pub use call::Call;
pub use choice::{Choice, Delta, DeltaKind};
pub use fold::{Fold, string};
pub use one::{OneResponse, Snapshot, Stop};
pub use problems::{PendingNoise, Problem, Status};
pub use reader::ResponseReader;
pub use replay::ReplayBuffer;
pub use window::Span;
