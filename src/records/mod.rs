//! The forgiving search for the records of responses, in whatever people have saved.

mod event;
mod extent;
mod finder;
mod items;
mod prefix;
mod run;

pub use finder::RecordFinder;
pub use items::{Action, Carrier, Noise, NoiseReader, Record, Sink};
pub use prefix::has_form;
pub use run::{Following, Run};
