//! Pure reasoning: from events to a report, and from reports to verdicts.

pub mod digest;
pub mod exposure;
pub mod fold;
pub mod gate;
mod hints;
pub mod origin;
pub mod preflight;
pub mod preview;
pub mod ranges;
pub mod tally;
