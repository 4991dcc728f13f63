//! Folds records into responses, and decides where one response ends and the next begins.

mod boundary;
mod calls;
mod choice;
mod figures;
mod log;
mod partial;
mod problems;
mod reader;
mod repeats;
mod response;
mod routing;
mod seam;
mod single;
mod strays;
mod time;
mod verdict;
mod window;

pub use calls::{Arguments, Call};
pub use choice::{Choice, Delta};
pub use log::Log;
pub use problems::{Problem, Status};
pub use reader::{LogReader, ResponseReader};
pub use response::Fold;
pub use seam::{Seam, Trace};
pub use single::{Single, Stop};
