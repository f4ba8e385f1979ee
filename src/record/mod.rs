//! The record of the hosts: its format, what is safe to keep in it, and what a replay of it needs and gives.

mod applies;
mod format;
pub mod heard;
pub mod replay;
mod scrub;
pub mod unmanaged;
mod vocabulary;

pub use format::{MAX_BYTES, Record};
pub use vocabulary::Vocabulary;
