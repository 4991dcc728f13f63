//! The state of one response, and the verdict on it. Each file's twin in the reference gives its rules and their reasons.

mod answer;
mod boundary;
mod call;
mod calls;
mod choice;
mod continuity;
mod figures;
mod fold;
mod ollama;
mod one;
mod problems;
mod repeats;
mod spare;
mod text;
mod verdict;

pub use call::Call;
pub use choice::{Choice, Delta, DeltaKind};
pub use fold::{Clock, Fold, Label, seconds_between};
pub use ollama::ReplayBuffer;
pub use one::{OneResponse, ResponseReader, Snapshot};
pub use problems::{PendingNoise, Problem, Problems, Status};
