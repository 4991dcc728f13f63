//! What serves Ollama alone: its request window, its reused ids and its silent stops.

mod quirks;
mod replay;
mod window;

pub use replay::ReplayBuffer;
pub use window::TOKENS_AROUND_A_CALL;
