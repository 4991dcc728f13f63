//! What is asked of a record before anything is built: `where`, and the fields that say where it came from.

mod condition;
mod field;
mod filter;

pub use condition::{Number, OneOf, Operand, Test};
pub use field::{Field, Origin, Provenance};
pub use filter::{Condition, Filter};
