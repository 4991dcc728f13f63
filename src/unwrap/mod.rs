//! Takes off what a container runtime or a logger put around a line, and joins the pieces of long lines.
//! It knows nothing of models: plain records get it from `Unwrapper`, and logs of responses from its parts.

pub mod containers;
mod pieces;
pub mod prefix;
mod unwrapper;

pub use containers::Entries;
pub use pieces::{Line, Piece, Pieces};
pub use unwrapper::Unwrapper;
