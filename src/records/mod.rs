//! The forgiving search for the records of responses, in whatever people have saved.

mod event;
mod finder;
mod items;
mod run;

pub use finder::RecordFinder;
pub use items::{Action, Carrier, Noise, NoiseReader, Record, Sink};
pub use run::{Following, Run};
