//! The state of one response, and its conclusion.

mod boundary;
mod calls;
mod choice;
mod conclusion;
mod figures;
mod fold;
mod one;
mod problems;
mod reader;
mod repeats;
mod window;

pub use boundary::has_no_choice;
pub use calls::{Arguments, Call};
pub use choice::{Choice, Delta};
pub use fold::{Fold, string};
pub use one::{OneResponse, Stop};
pub use problems::{PendingNoise, Problem, Status};
pub use reader::ResponseReader;
pub use window::Span;
